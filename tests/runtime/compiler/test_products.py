"""Matrix products and convolutions, with their epilogues, by every way that a GPU may choose."""

import numpy as np
import pytest

from runtime import Session
from runtime.compiler import loops
from tests.runtime.compiler.checks import check, model_of
from tests.runtime.onnx_models.models import normal

GELU = """c = Pow (h, three) k = Mul (c, small) u = Add (h, k) v = Mul (u, root) t = Tanh (v) o = Add (t, unit)
    m = Mul (h, half) y = Mul (m, o)"""


@pytest.mark.parametrize(("type_name", "launches"), [("float", 2), ("float16", 1)])
def test_a_bias_and_a_spelled_out_gelu_are_an_epilogue_where_that_is_exact_enough(compiled, type_name, launches):
    numbers = {"three": 3.0, "small": 0.044715, "root": np.sqrt(2 / np.pi), "unit": 1.0, "half": 0.5}
    nodes = f"g = Gemm <transB = 1> (x, w, b) h = Reshape (g, shape) {GELU}"
    weights = {"w": normal(40, 24) / 4, "b": (40,), **numbers}
    check(compiled, nodes, {"x": (6, 24)}, weights, type_name, launches=launches, exact={"shape": np.int64([2, 3, 40])})


@pytest.mark.parametrize("type_name", ["float", "float16", "bfloat16", "double"])
def test_products_of_one_input_are_merged(compiled, type_name):
    nodes = """p = MatMul (x, u) q = Add (b, p) k = MatMul (x, v) s = MatMul (x, w) g = Mul (q, k)
        y = Concat <axis = 2> (g, s)"""
    weights = {"u": (24, 16), "v": (24, 16), "w": (24, 8), "b": (16,)}
    check(compiled, nodes, {"x": (2, 5, 24)}, weights, type_name, launches=2)


@pytest.mark.parametrize("type_name", ["float", "float16"])
@pytest.mark.parametrize(
    ("nodes", "feeds", "weights", "launches"),
    [
        ("p = MatMul (x, w) a = Add (p, b) y = Relu (a)", {"x": (3, 7)}, {"w": (7, 51), "b": (51,)}, 2),
        ("p = MatMul (x, w) a = Add (p, b) y = Add (a, p)", {"x": (3, 8)}, {"w": (8, 8), "b": (8,)}, 2),
        ("p = MatMul (x, w) y = Add (p, b)", {"x": (8, 8)}, {"w": (8, 8), "b": (8, 1)}, 2),
        ("t = Transpose (x) y = MatMul (t, w)", {"x": (5, 3)}, {"w": (5, 1)}, 1),
        ("t = Transpose <perm = [0, 2, 1]> (z) y = MatMul (x, t)", {"x": (3, 4, 5), "z": (3, 6, 5)}, {}, 1),
        ("y = MatMul (x, z)", {"x": (2, 1, 4, 5), "z": (3, 5, 1)}, {}, 3),
        ("y = MatMul (w, x)", {"x": (3, 1, 7)}, {"w": (4, 1)}, 1),
    ],
)
def test_shapes_and_strides(compiled, type_name, nodes, feeds, weights, launches):
    check(compiled, nodes, feeds, weights, type_name, launches=launches)


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("equation", "a", "b"),
    [
        ("ibh,hnd->ibnd", (3, 2, 8), (8, 2, 4)),
        ("ibnd,jbnd->bnij", (3, 2, 4, 5), (6, 2, 4, 5)),
        ("bhwc,hkc->bhwk", (2, 3, 4, 5), (3, 6, 5)),
        ("...ab,ba", (4, 2, 3), (3, 2)),
        ("i,j->ji", (3,), (4,)),
        ("i,i", (5,), (5,)),
        ("bi,bi->b", (1, 3), (2, 3)),
        ("ii,ij->j", (3, 3), (3, 2)),
        ("ik,ij->j", (3, 4), (3, 2)),
    ],
)
def test_einsum(compiled, equation, a, b, is_constant):
    feeds, weights = ({"a": a}, {"b": b}) if is_constant else ({"a": a, "b": b}, {})
    check(compiled, f'y = Einsum <equation = "{equation}"> (a, b)', feeds, weights)


@pytest.mark.parametrize("type_name", ["float", "float16"])
@pytest.mark.parametrize(
    ("operator", "attributes", "x", "w"),
    [
        ("Conv", "pads = [1, 1, 1, 1]", (2, 32, 6, 4), (16, 32, 3, 3)),
        ("Conv", "pads = [1, 0, 1, 0]", (1, 32, 7, 5), (8, 32, 3, 3)),
        ("Conv", "strides = [2, 2], pads = [3, 3, 3, 3]", (2, 3, 11, 12), (8, 3, 7, 7)),
        ("Conv", 'strides = [2, 2], auto_pad = "SAME_UPPER"', (1, 12, 8, 8), (5, 12, 3, 3)),
        ("Conv", "strides = [2, 2]", (2, 16, 5, 6), (24, 16, 1, 1)),
        ("Conv", "strides = [4, 4]", (2, 3, 8, 12), (16, 3, 4, 4)),
        ("Conv", "group = 2, dilations = [2, 1]", (2, 16, 7, 6), (16, 8, 3, 2)),
        ("Conv", "group = 8, pads = [2, 2, 2, 2]", (2, 8, 6, 8), (8, 1, 5, 5)),
        ("Conv", "group = 4, strides = [2, 1]", (1, 4, 7, 9), (8, 1, 3, 3)),
        ("Conv", "strides = [2], pads = [1, 1]", (2, 16, 15), (8, 16, 3)),
        ("Conv", "pads = [1, 0, 1, 1, 0, 1]", (1, 8, 3, 4, 5), (8, 8, 3, 2, 3)),
        ("ConvTranspose", "strides = [2, 2]", (2, 8, 3, 4), (8, 4, 2, 2)),
        ("ConvTranspose", "strides = [3, 2], pads = [1, 0, 0, 1], output_padding = [2, 1]", (1, 8, 3, 4), (8, 3, 3, 5)),
        ("ConvTranspose", "strides = [2], group = 2, pads = [1, 1]", (2, 4, 5), (4, 3, 4)),
    ],
)
def test_a_convolution_with_bias_residual_and_relu(compiled, monkeypatch, type_name, operator, attributes, x, w):
    monkeypatch.setattr(loops, "_ENOUGH_THREADS", 1)
    filters = w[0] if operator == "Conv" else w[1] * (2 if "group" in attributes else 1)
    nodes = f"""c = {operator} <{attributes}> (x, w, b) d = {operator} <{attributes}> (z, w)
        s = Add (c, d) y = Relu (s)"""
    check(compiled, nodes, {"x": x, "z": x}, {"w": w, "b": (filters,)}, type_name, ways=range(4))


@pytest.mark.parametrize("type_name", ["float", "float16", "bfloat16"])
def test_a_convolution_of_half_the_channels_of_another(compiled, type_name):
    nodes = """c = Conv (x, u) first, second = Split <axis = 1, num_outputs = 2> (c)
        d = Conv <pads = [1, 1, 1, 1]> (second, w) y = Add (d, first)"""
    check(compiled, nodes, {"x": (2, 8, 5, 6)}, {"u": (32, 8, 1, 1), "w": (16, 16, 3, 3)}, type_name, ways=range(3))


@pytest.mark.gpu
@pytest.mark.parametrize("operator", ["Conv", "MatMul"])
def test_float32_keeps_its_bits_unless_tf32_is_asked_for(operator):
    feeds, weights = {"x": normal(4, 64, 64, 64)}, {"w": normal(*[(64, 64, 3, 3), (64, 64)][operator == "MatMul"])}
    model = model_of(f"y = {operator} (x, w)", feeds, weights, "y")
    (expected,) = Session(model, "cpu").run(None, feeds)
    exact, coarse = (
        np.linalg.norm(Session(model, "cuda", precision=precision).run(None, feeds)[0] - expected)
        / np.linalg.norm(expected)
        for precision in ("highest", "tf32")
    )
    assert exact < 2e-6 < 5e-5 < coarse < 2e-3


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(24))
def test_the_libraries_take_odd_sizes(seed):
    random, type_name = np.random.default_rng(seed), ["float", "float16", "bfloat16"][seed % 3]

    def tuned(model, way):
        return Session(model, "cuda")

    rows, depth, columns = (int(random.choice([1, 2, 3, 7, 20, 33, 100, 515])) for _ in range(3))
    activation = "Relu" if seed % 2 else 'Gelu <approximate = "tanh">'
    weights = {"w": normal(depth, columns) / depth**0.5, "b": (columns,)}
    check(tuned, f"p = MatMul (x, w) s = Add (p, b) y = {activation} (s)", {"x": (rows, depth)}, weights, type_name)

    groups, channels, filters = (int(random.choice(each)) for each in ([1, 1, 2, 3], [1, 3, 10, 48], [1, 5, 24]))
    size, stride = int(random.choice([1, 2, 3, 9])), int(random.choice([1, 2]))
    nodes = f"""c = Conv <group = {groups}, strides = [{stride}, 1], pads = [1, 1, 1, 1]> (x, w, b) y = Relu (c)"""
    weights = {"w": (groups * filters, channels, size, size), "b": (groups * filters,)}
    check(tuned, nodes, {"x": (1 + seed % 2, groups * channels, 19, 30)}, weights, type_name)
