"""Spelt-out LayerNormalization and Gelu become one kernel, and what only looks like them does not."""

import math
import re

import numpy as np
import pytest

from runtime import Session
from tests.runtime.onnx_models.models import normal, one_node, parse, reference_outputs, run_twice
from tests.runtime.oracle import assert_matches

CONSTANTS = """<float[4] scale = {1, 2, 3, 4}, float[4] bias = {4, 3, 2, 1}, float epsilon = {0.01}, float two = {2},
    float root = {1.41421356237}, float inverse_root = {0.70710678118}, float one = {1}, float half = {0.5},
    int64[1] last = {-1}, int64[1] first = {0}, float[1, 1, 1] deep_half = {0.5}>"""
NORM = """m = ReduceMean (x, last) c = Sub (x, m) q = Pow (c, two) v = ReduceMean (q, last) e = Add (v, epsilon)
    d = Sqrt (e) n = Div (c, d) s = Mul (n, scale) y = Add (s, bias)"""
GELU = "a = Div (x, root) e = Erf (a) p = Add (e, one) g = Mul (x, p) y = Mul (g, half)"


@pytest.mark.parametrize(
    ("nodes", "old", "new", "fused"),
    [
        (NORM, "", "", "LayerNormalization"),
        (NORM, "Pow (c, two)", "Mul (c, c)", "LayerNormalization"),
        (NORM, "Mul (n, scale)", "Mul (scale, n)", "LayerNormalization"),
        (NORM, "(x, last)", "(x, first)", None),
        (NORM, "(q, last)", "<keepdims = 0> (q, last)", None),
        (NORM, "Sub (x, m)", "Sub (m, x)", None),
        (NORM, "Pow (c, two)", "Pow (two, c)", None),
        (NORM, "Pow (c, two)", "Pow (x, two)", None),
        (NORM, "Div (c, d)", "Div (x, d)", None),
        (NORM, "Add (v, epsilon)", "Add (v, scale)", None),
        (GELU, "", "", "Gelu"),
        (GELU, "Div (x, root)", "Mul (inverse_root, x)", "Gelu"),
        (GELU, "g = Mul (x, p) y = Mul (g, half)", "g = Mul (half, x) y = Mul (p, g)", "Gelu"),
        (GELU, "Div (x, root)", "Div (root, x)", None),
        (GELU, "Div (x, root)", "Div (x, two)", None),
        (GELU, "Mul (x, p)", "Mul (a, p)", None),
        (GELU, "Mul (g, half)", "Mul (g, x)", None),
        (GELU, "Mul (g, half)", "Mul (g, deep_half)", None),
    ],
)
def test_pattern(device, nodes, old, new, fused):
    assert old in nodes
    model = parse(f"g (float[4, 4] x) => (float y) {CONSTANTS} {{ {nodes.replace(old, new)} }}")
    session, feeds = Session(model, device), {"x": normal(4, 4)}
    assert_matches(session.run(None, feeds), reference_outputs(model, feeds), rtol=1e-5, atol=1e-6)
    assert re.findall("LayerNormalization|Gelu", session.explain()) == ([fused] if fused else [])
    assert ("1 kernel:" in session.explain()) == bool(fused)


def test_a_value_inside_a_pattern_may_have_other_readers(device):
    model = parse(f"g (float[4, 4] x) => (float[4, 4] y, float[4, 4] c) {CONSTANTS} {{ {NORM} }}")
    feeds = {"x": normal(4, 4)}
    assert_matches(run_twice(model, feeds, device), reference_outputs(model, feeds), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape", [(1, 1), (70_000, 3), (5, 129), (3, 2049), (2, 2**15), (2, 2**15 + 1)])
def test_the_fused_kernels_at_any_width(device, dtype, tolerance, shape):
    x, scale, bias = normal(*shape, dtype=dtype), normal(shape[1], dtype=dtype), normal(shape[1], dtype=dtype, seed=1)
    wide = x.astype(np.float64)
    normalized = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 0.5) * scale
    for model, expected in [
        (one_node("LayerNormalization", [x, scale], epsilon=0.5), normalized),
        (one_node("LayerNormalization", [x, scale, bias], epsilon=0.5), normalized + bias),
        (one_node("Softmax", [x]), np.exp(wide) / np.exp(wide).sum(1, keepdims=True)),
        (one_node("Gelu", [x]), wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2),
    ]:
        floor = tolerance * abs(expected).mean()
        assert_matches(
            run_twice(*model, device),
            [expected.astype(dtype)],
            rtol=tolerance,
            atol=floor + 1e-7 * (dtype == np.float16),
        )
