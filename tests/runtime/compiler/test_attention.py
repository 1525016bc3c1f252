"""Attention is one kernel, however an exporter has spelled it."""

import numpy as np
import pytest

from runtime.compiler import attention
from tests.runtime.compiler.checks import check
from tests.runtime.onnx_models.models import normal

PRODUCT = "t = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul (q, t) scaled = Mul (s, scale)"
MASKED = f"{PRODUCT} m = Add (scaled, mask) p = Softmax (m) y = MatMul (p, v)"


def heads(queries, keys, size, value_size=None, batch=(1, 2)):
    return {"q": (*batch, queries, size), "k": (*batch, keys, size), "v": (*batch, keys, value_size or size)}


def causal(queries, keys, hidden=-np.inf):
    return np.where(np.tri(queries, keys, keys - queries), 0, hidden)


@pytest.mark.parametrize("type_name", ["float", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("queries", "keys", "size", "value_size"), [(70, 131, 24, 40), (5, 1, 8, 8), (1, 300, 64, 24), (3, 7, 8, 128)]
)
def test_any_lengths_and_head_sizes(compiled, type_name, queries, keys, size, value_size):
    feeds = {**heads(queries, keys, size, value_size), "mask": (1, 1, queries, keys)}
    check(compiled, MASKED, feeds, {"scale": size**-0.5}, type_name, launches=1)


@pytest.mark.parametrize("type_name", ["float", "float16"])
@pytest.mark.parametrize(
    "mask",
    [causal(130, 130), causal(9, 80, -65504.0), causal(2, 9), causal(20, 20).T, causal(20, 20, -3.0)],
    ids=["square", "after a past", "few queries", "not causal", "not hidden"],
)
def test_a_constant_mask(compiled, type_name, mask):
    check(compiled, MASKED, heads(*mask.shape, 16, batch=(1, 1)), {"scale": 0.25, "mask": mask}, type_name, launches=1)


@pytest.mark.parametrize("queries", [2, 20])
@pytest.mark.parametrize("guarded", [False, True])
def test_a_query_that_sees_nothing_gives_nan_or_zeros_as_the_model_says(compiled, queries, guarded):
    seen = np.ones((queries, 70), bool)
    seen[0], seen[1, :66] = False, False
    guard = "n = IsNaN (p) w = Where (n, zero, p)" if guarded else "w = Identity (p)"
    nodes = f"{PRODUCT} m = Where (seen, scaled, hidden) p = Softmax (m) {guard} y = MatMul (w, v)"
    check(
        compiled,
        nodes,
        {**heads(queries, 70, 8), "seen": seen},
        {"scale": 0.3, "hidden": -np.inf, "zero": 0.0},
        launches=1,
    )


def test_projections_shared_keys_and_a_capped_score(compiled):
    nodes = """a = MatMul (x, wq) b = MatMul (x, wk) c = MatMul (x, wv)
        a4 = Reshape (a, split) b4 = Reshape (b, split) c4 = Reshape (c, split)
        q = Transpose <perm = [0, 2, 1, 3]> (a4) t = Transpose <perm = [0, 2, 3, 1]> (b4)
        v = Transpose <perm = [0, 2, 1, 3]> (c4) s = MatMul (q, t) flat = Reshape (s, stacked) capped = Tanh (flat)
        p = Softmax (capped) w = Reshape (p, unstacked) o = MatMul (w, v) back = Transpose <perm = [0, 2, 1, 3]> (o)
        joined = Reshape (back, whole) y = MatMul (joined, wo)"""
    shapes = {"split": [2, 9, -1, 8], "stacked": [6, 9, 9], "unstacked": [2, 3, 9, 9], "whole": [2, 9, 24]}
    weights = {"wq": (4, 24), "wk": (4, 8), "wv": (4, 8), "wo": (24, 8)}
    check(compiled, nodes, {"x": (2, 9, 4)}, weights, launches=3, exact={k: np.int64(v) for k, v in shapes.items()})


def test_spelled_with_einsum(compiled):
    nodes = """s = Einsum <equation = "bihd,bjhd->bhij"> (q, k) p = Softmax (s)
        y = Einsum <equation = "bhij,bjhd->bihd"> (p, v)"""
    check(compiled, nodes, {"q": (2, 5, 3, 8), "k": (2, 7, 3, 8), "v": (2, 7, 3, 8)}, launches=1)


@pytest.mark.parametrize("mask", [causal(72, 72), np.zeros((72, 72))], ids=["causal", "none"])
def test_cudnn_may_take_a_plain_one(compiled, monkeypatch, mask):
    monkeypatch.setattr(attention, "_LIBRARY_FLOPS", 0)
    check(compiled, MASKED, heads(72, 72, 32), {"scale": 0.2, "mask": mask}, "float16", ways=range(2))


@pytest.mark.parametrize(
    ("nodes", "outputs"),
    [
        (MASKED, "y p"),
        (MASKED.replace("Softmax", "Softmax <axis = 2>"), "y"),
        (MASKED.replace("(p, v)", "(m, v)"), "y"),
    ],
)
def test_what_only_looks_like_it(compiled, nodes, outputs):
    check(compiled, nodes, {**heads(8, 8, 8), "mask": (8, 8)}, {"scale": 0.3}, outputs=outputs)


@pytest.mark.parametrize("shape", [(2, 1), (1, 3), (1, 1)])
@pytest.mark.parametrize("hidden", [-np.inf, -65504.0])
def test_cudnn_may_take_one_with_a_mask(compiled, monkeypatch, shape, hidden):
    monkeypatch.setattr(attention, "_LIBRARY_FLOPS", 0)
    mask = np.where(normal(*shape, 40, 136) > 0, 0, hidden)
    mask[:, :, 1, :130], mask[:, :, 1, 131], mask[:, :, 0] = hidden, 0, -np.inf
    nodes = MASKED.replace("y = MatMul (p, v)", "n = IsNaN (p) w = Where (n, zero, p) y = MatMul (w, v)")
    feeds = {**heads(40, 136, 32, batch=(2, 3)), "mask": mask}
    check(compiled, nodes, feeds, {"scale": 0.2, "zero": 0.0}, "float16", ways=range(2))


@pytest.mark.parametrize(("node", "launches"), [("<is_causal = 1> (q, k, v)", 1), ("(q, k, v, seen)", 3)])
def test_the_attention_operator_of_onnx(compiled, node, launches):
    seen = normal(1, 1, 9, 9) > 0
    seen[..., 0, :] = False
    feeds = {**heads(9, 9, 8), "q": (1, 4, 9, 8), "seen": seen}
    check(compiled, f"y = Attention {node}", feeds, type_name="float16", launches=launches)
