"""Chains of operators become few kernels, and give what the operators give one by one."""

import numpy as np
import pytest

from runtime import Session
from runtime.compiler import loops
from tests.runtime.compiler.checks import check, model_of

ANY_FLOAT = pytest.mark.parametrize("type_name", ["float", "float16", "bfloat16", "double"])
NUMBERS = {
    name: np.int64([value]) for name, value in [("zero", 0), ("one", 1), ("two", 2), ("last", -1), ("far", 9999)]
}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """A small input takes the paths of a large one too."""
    if request.param == "large":
        monkeypatch.setattr(loops, "_ENOUGH_THREADS", 1)


@ANY_FLOAT
def test_elementwise_operators_and_layout_changes_are_one_kernel(compiled, any_size, type_name):
    nodes = """t = Transpose <perm = [1, 0, 2]> (x) g = Gelu (t) a = Mul (g, w)
        back = Slice (z, last, lowest, zero, last) s = Sigmoid (back) c = Concat <axis = 2> (a, s)
        p = Pad (c, pads) y = Softsign (p)"""
    exact = {**NUMBERS, "lowest": np.int64([-99]), "pads": np.int64([1, 0, 0, 0, 2, 0])}
    check(compiled, nodes, {"x": (3, 5, 16), "z": (5, 3, 8)}, {"w": (16,)}, type_name, launches=1, exact=exact)


@ANY_FLOAT
@pytest.mark.parametrize("shape", [(3, 2), (37, 24), (5, 257), (2, 3, 776), (2, 8192)])
def test_a_residual_sum_is_a_by_product_of_its_normalization(compiled, type_name, shape):
    nodes = "h = Add (x, z) y = LayerNormalization <epsilon = 0.1> (h, scale, bias)"
    weights = {"scale": shape[-1:], "bias": shape[-1:]}
    check(compiled, nodes, {"x": shape, "z": shape}, weights, type_name, "y h", launches=1)


def test_a_spelled_out_normalization_of_embeddings_is_one_kernel(compiled, any_size):
    nodes = """e = Gather (table, ids) q = Pow (e, power) m = ReduceMean (q, last) a = Add (m, small) r = Sqrt (a)
        n = Div (e, r) y = Softmax (n)"""
    weights = {"table": (11, 200), "power": 2.0, "small": 0.01}
    check(compiled, nodes, {"ids": [[1, -1, 10], [0, 0, -11]]}, weights, "float16", launches=1, exact=NUMBERS)


@pytest.mark.parametrize("operator", ["ReduceMax", "ReduceMean", "ReduceL2"])
@pytest.mark.parametrize(("shape", "axes"), [((3, 70, 24), [1]), ((2, 9000), [1]), ((60, 3, 5), [0, 2]), ((9, 4), [0])])
def test_reductions(compiled, any_size, operator, shape, axes):
    check(
        compiled,
        f"r = {operator} (x, axes) y = Sub (x, r)",
        {"x": shape},
        outputs="y r",
        exact={"axes": np.int64(axes)},
    )


@pytest.mark.parametrize("type_name", ["float", "float16"])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = Softmax <axis = 1> (x)",
        "y = LogSoftmax <axis = 1> (x)",
        "y = InstanceNormalization (x, w, w)",
        "y = GroupNormalization <num_groups = 2> (x, w, w)",
        "v = Exp (w) y = BatchNormalization (x, w, w, w, v)",
        "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1> (x)",
        "y = AveragePool <kernel_shape = [3, 2], dilations = [1, 2], pads = [1, 1, 1, 1]> (x)",
        "y = AveragePool <kernel_shape = [8, 7]> (x)",
        "y = GlobalAveragePool (x)",
        'y = Resize <mode = "linear"> (x, "", "", sizes)',
        'y = Resize <mode = "cubic"> (x, "", "", sizes)',
        'y = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, "", "", sizes)',
        'y = Pad <mode = "reflect"> (x, pads)',
        "y = DepthToSpace <blocksize = 2> (x)",
        "y = CumSum <reverse = 1, exclusive = 1> (x, two)",
        "top, i = TopK (x, two) y = Tile (top, repeats)",
    ],
)
def test_after_a_convolution_has_put_the_channels_last(compiled, any_size, type_name, nodes):
    exact = {
        "sizes": np.int64([2, 8, 24, 5]),
        "pads": np.int64([0, 0, 2, 1, 0, 0, -1, 3]),
        "repeats": np.int64([1, 2, 1, 2]),
    }
    weights = {"filters": np.eye(8)[::-1].reshape(8, 8, 1, 1), "w": (8,)}
    check(
        compiled,
        f"x = Conv (image, filters) {nodes}",
        {"image": (2, 8, 12, 8)},
        weights,
        type_name,
        exact=exact | NUMBERS,
    )


@pytest.mark.parametrize(
    ("shape", "flat", "launches"),
    [((2, 8, 3, 56), (2, 2, -1), 7), ((1, 8, 5, 6), (1, 4, -1), 4), ((2, 8, 5, 6), (4, 2, -1), 5)],
    ids=["long lines", "short lines", "not by channel"],
)
def test_a_group_normalization_as_exporters_spell_it_keeps_the_channels_last(compiled, shape, flat, launches):
    nodes = """x = Conv (image, filters) f = Reshape (x, flat) n = InstanceNormalization (f, scale, bias)
        r = Reshape (n, shape) s = Mul (r, w) a = Relu (s) y = GlobalMaxPool (a)"""
    weights = {"filters": (8, 8, 1, 1), "scale": flat[1:2], "bias": flat[1:2], "w": (8, 1, 1)}
    check(
        compiled,
        nodes,
        {"image": shape},
        weights,
        launches=launches,
        exact={"flat": np.int64(flat), "shape": np.int64(shape)},
    )


@pytest.mark.parametrize("type_name", ["float", "float16"])
@pytest.mark.parametrize(
    ("attributes", "x", "grid"),
    [
        ("align_corners = 0", (2, 4, 5, 7), (2, 3, 6, 2)),
        ('align_corners = 1, padding_mode = "border"', (1, 3, 1, 6), (1, 4, 1, 2)),
        ("align_corners = 1", (2, 1, 3, 4, 3), (2, 2, 3, 2, 3)),
    ],
)
def test_grid_sample(compiled, type_name, attributes, x, grid):
    check(compiled, f"y = GridSample <{attributes}> (x, grid)", {"x": x, "grid": grid}, {}, type_name, launches=3)


def test_grid_sample_far_outside_gives_zeros(compiled):
    feeds = {"x": np.full((1, 1, 2, 2), np.nan), "grid": [[[[np.inf, 0], [0, -1e30], [np.nan, 0], [5, 5]]]]}
    check(compiled, "y = GridSample (x, grid)", feeds)


@pytest.mark.parametrize("row", [[0, -30, -25], [3, 3, 1], [-np.inf, 2, 1]])
def test_log_softmax_is_one_kernel_and_keeps_small_results(compiled, row):
    feeds = {"x": np.float32([row])}
    model = model_of("y = LogSoftmax (x)", feeds, {}, "y")
    session = compiled(model)
    np.testing.assert_allclose(session.run(None, feeds)[0], Session(model, "cpu").run(None, feeds)[0], rtol=1e-5)
    assert "fused on a GPU: 1" in session.explain()


def random_nodes(random, size):
    """On values of the shape (6, 6, 8), with many that are used twice."""
    forms = [
        "{v} = Add ({a}, {b})",
        "{v} = Sin ({a})",
        "{v} = Relu ({a})",
        "{v} = Transpose <perm = [1, 0, 2]> ({a})",
        "{v} = Softmax ({a})",
        "{v} = Softmax <axis = 0> ({a})",
        "{v} = MatMul ({a}, w)",
        "{v}m = MatMul ({a}, w) {v}s = Add ({v}m, bias) {v} = Relu ({v}s)",
        "{v}t = Transpose <perm = [0, 2, 1]> ({b}) {v}s = MatMul ({a}, {v}t) "
        "{v}p = Softmax ({v}s) {v} = MatMul ({v}p, {b})",
        "{v}m = ReduceMean ({a}, last) {v} = Sub ({b}, {v}m)",
        "{v}m = ReduceMax ({a}, both) {v} = Min ({b}, {v}m)",
        "{v}p, {v}q = Split <axis = 2, num_outputs = 2> ({a}) {v} = Concat <axis = 2> ({v}q, {v}p)",
        "{v}p = Slice ({a}, one, far, one) {v}q = Slice ({b}, zero, one, one) {v} = Concat <axis = 1> ({v}p, {v}q)",
        "{v}r = Reshape ({a}, other) {v}t = Transpose ({v}r) {v} = Reshape ({v}t, shape)",
        "{v} = Gather ({a}, ids)",
        "{v} = Trilu ({a})",
    ]
    names, nodes = ["x"], []
    for position in range(size):
        a, b = random.choice(names[-4:]), random.choice(names)
        names.append(f"v{position}")
        nodes.append(random.choice(forms).format(v=names[-1], a=a, b=b))
    return " ".join(nodes), " ".join({*random.choice(names[1:], 3), names[-1]})


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(compiled, seed):
    nodes, outputs = random_nodes(np.random.default_rng(seed), 24)
    exact = {**NUMBERS, "both": np.int64([1, 2]), "other": np.int64([9, 32]), "shape": np.int64([6, 6, 8])}
    feeds = {"x": (6, 6, 8), "ids": [5, 0, -1, 2, 2, 3]}
    check(compiled, nodes, feeds, {"w": (8, 8), "bias": (8,)}, "double", outputs, exact=exact)


def test_a_long_chain_is_cut_into_kernels_that_compile(compiled):
    chain = " ".join(f"v{i + 1} = Sin (v{i})" for i in range(1500))
    check(compiled, chain, {"v0": (4,)}, type_name="double", outputs="v1500")


def test_integers_wrap_and_divide_as_numpy_does(compiled):
    a, b = np.int32([2**31 - 1, -(2**31), -7, 7, 5]), np.int32([2, -1, 2, -2, 0])
    model = model_of("s = Mul (a, b) n = Abs (s) q = Div (a, b) l = Less (q, n)", {"a": a, "b": b}, {}, "n q l")
    results = [each.tolist() for each in compiled(model).run(None, {"a": a, "b": b})]
    assert results == [[2, -(2**31), 14, 14, 0], [2**30 - 1, -(2**31), -3, -3, 0], [False, False, True, True, False]]


def test_what_jumps_sees_a_float16_as_it_would_be_stored(compiled):
    x = np.float16([1023.5, 2047])
    model = model_of("s = Add (x, part) y = Floor (s)", {"x": x}, {"part": np.float16(0.499)}, "y")
    assert compiled(model).run(None, {"x": x})[0].tolist() == np.floor(x + np.float16(0.499)).tolist() == [1024, 2047]


@pytest.mark.parametrize(
    "nodes",
    [
        "[bad] a = Gather (x, ids) y = Slice (a, zero, one)",
        "[bad] a = Gather (x, ids) [later] b = Gather (z, ids) y = Sub (b, a)",
    ],
)
def test_fusion_neither_hides_a_bad_index_nor_shifts_the_blame(compiled, nodes):
    feeds = {"x": np.float32([1, 2, 3]), "z": np.float32([4, 5]), "ids": np.int64([1, 7])}
    session = compiled(model_of(nodes, feeds, NUMBERS, "y"))
    for _ in range(2):
        with pytest.raises(IndexError, match=r"'bad'.*index 7 is out of range for an axis of size 3"):
            session.run(None, feeds)
