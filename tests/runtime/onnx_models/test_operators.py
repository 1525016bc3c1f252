"""What ONNX's node tests leave out: other dtypes, odd and empty shapes, old opsets and special values."""

import math

import numpy as np
import pytest

from runtime import ModelError, Session
from tests.runtime.onnx_models.models import normal, one_node, onnxruntime_outputs, reference_outputs, run_twice
from tests.runtime.oracle import assert_matches

FLOATS = [(np.float16, 2e-3), (np.float32, 1e-5), (np.float64, 1e-12)]
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.5], np.float32)


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize(("op_type", "function"), [("Add", np.add), ("Mul", np.multiply)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint32, np.int64])
@pytest.mark.parametrize("shapes", [((), ()), ((3, 1, 5), (4, 1)), ((0, 3), (3,)), ((100_003,), ())])
def test_add_and_mul(device, op_type, function, dtype, shapes):
    inputs = [np.asarray(abs(9 * normal(*shape, seed=seed)), dtype) for seed, shape in enumerate(shapes)]
    assert_matches(run_twice(*one_node(op_type, inputs), device), [function(*inputs)])


def test_relu_keeps_nan(device):
    expected = np.array([np.nan, np.inf, 0, 0, 0, 1.5, 0], np.float32)
    assert_matches(run_twice(*one_node("Relu", [SPECIAL]), device), [expected])


@pytest.mark.parametrize(("dtype", "tolerance"), FLOATS)
@pytest.mark.parametrize(("shape", "axis"), [((3, 1), 1), ((7, 33), -1), ((2, 70_001), 1), ((5, 6, 7), 1), ((0, 4), 1)])
def test_softmax(device, dtype, tolerance, shape, axis):
    x = 100 + normal(*shape, dtype=dtype)
    weights = np.exp(x.astype(np.float64) - 100)
    expected = (weights / weights.sum(axis, keepdims=True)).astype(dtype)
    assert_matches(run_twice(*one_node("Softmax", [x], axis=axis), device), [expected], rtol=tolerance, atol=1e-7)


def test_softmax_of_masked_and_undefined_rows(device):
    x = np.array([[0, -np.inf, 0], [-np.inf] * 3, [1, np.nan, 2], [np.inf, 0, 0]], np.float32)
    expected = np.array([[0.5, 0, 0.5], *[[np.nan] * 3] * 3], np.float32)
    assert_matches(run_twice(*one_node("Softmax", [x]), device), [expected])


@pytest.mark.parametrize(("dtype", "tolerance"), [*FLOATS, (np.int32, 0), (np.int64, 0), (np.uint64, 0)])
@pytest.mark.parametrize(
    "shapes",
    [
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5, 7)),
        ((3, 5), (2, 5, 7)),
        ((2, 1, 3, 5), (4, 5, 7)),
        ((3, 0), (0, 4)),
        ((0, 3), (3, 4)),
        ((65, 129), (129, 33)),
    ],
)
def test_matmul(device, dtype, tolerance, shapes):
    a, b = (abs(3 * normal(*shape, seed=seed)).astype(dtype) for seed, shape in enumerate(shapes))
    expected = np.asarray(a.astype(np.float64) @ b.astype(np.float64)).astype(dtype)
    assert_matches(run_twice(*one_node("MatMul", [a, b]), device), [expected], rtol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erf_is_accurate(device, dtype):
    x = np.concatenate([np.linspace(-7, 7, 2001), np.geomspace(1e-30, 1, 200), SPECIAL]).astype(dtype)
    expected = np.array([math.erf(each) for each in x], dtype)
    assert_matches(run_twice(*one_node("Erf", [x]), device), [expected], rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64, np.uint8])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("shape", "axis", "k"), [((8400,), 0, 300), ((3, 50_000), 1, 100), ((4, 9, 5), 1, 9)])
def test_topk_gives_ties_to_the_lower_index(device, dtype, largest, shape, axis, k):
    x = np.random.default_rng(0).integers(0, 40, shape).astype(dtype)
    order = np.argsort(x.astype(np.int64) * (-1 if largest else 1), axis, kind="stable").take(range(k), axis)
    model, feeds = one_node("TopK", [x, ints(k)], constant=[1], outputs=("y", "i"), axis=axis, largest=largest)
    assert_matches(run_twice(model, feeds, device), [np.take_along_axis(x, order, axis), order])


def test_topk_counts_nan_as_the_largest(device):
    model, feeds = one_node("TopK", [SPECIAL, ints(7)], constant=[1], outputs=("y", "i"))
    assert_matches(run_twice(model, feeds, device)[1], ints(0, 1, 5, 3, 4, 6, 2))


@pytest.mark.parametrize("op_type", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ArgMax"])
@pytest.mark.parametrize(("shape", "axis"), [((1, 80, 8400), 1), ((3, 100_003), 1), ((100_003,), 0), ((5, 3), 0)])
def test_reductions_at_size(device, op_type, shape, axis):
    x = np.rint(4 * normal(*shape))
    options = {"axis": axis} if op_type == "ArgMax" else {"axes": [axis]}
    model, feeds = one_node(op_type, [x], opset=12, keepdims=0, **options)
    assert_matches(run_twice(model, feeds, device), reference_outputs(model, feeds), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMin", "ReduceSum"])
def test_reductions_keep_nan(device, op_type):
    x = np.array([[1, np.nan, 2], [np.nan, 1, 2], [3, 3, 3]], np.float32)
    (result,) = run_twice(*one_node(op_type, [x, ints(1)], constant=[1], keepdims=0), device)
    assert np.isnan(result).tolist() == [True, True, False]


def test_integer_division_is_exact_and_rounds_toward_zero(device):
    a, b = ints(2**62 + 1, -7, 7, -(2**63) + 1), ints(1, 2, -2, 3)
    assert_matches(run_twice(*one_node("Div", [a, b]), device), [ints(2**62 + 1, -3, -3, -((2**63 - 1) // 3))])


X = normal(2, 3, 4)


@pytest.mark.parametrize(
    ("op_type", "inputs", "options"),
    [
        ("Softmax", [X], {"opset": 11}),
        ("LogSoftmax", [X], {"opset": 11, "axis": 0}),
        ("Squeeze", [X[:1, :, :1]], {"opset": 11, "axes": [-1]}),
        ("Unsqueeze", [X], {"opset": 11, "axes": [4, 0]}),
        ("Split", [X], {"opset": 11, "axis": -1, "split": [1, 3], "outputs": ("a", "b")}),
        ("ReduceSum", [X], {"opset": 11, "axes": [0, -1]}),
        ("Clip", [X, None, np.float32(0.5)], {"opset": 11}),
        ("Dropout", [X], {"opset": 11}),
        ("Concat", [normal(2, n, seed=n) for n in range(12)], {"axis": 1}),
        ("Slice", [X, ints(2**63 - 1), ints(-(2**63)), ints(-1), ints(-2)], {"constant": [1, 2, 3, 4]}),
        ("Slice", [X, ints(3), ints(1), ints(1)], {"constant": [1, 2, 3]}),
        ("Pad", [X, ints(0, -1, 2, 0, 1, -2)], {"constant": [1]}),
        ("Expand", [np.float32(2), ints(0, 3)], {"constant": [1]}),
        ("Gather", [X, np.int32(-1)], {"axis": 1}),
        ("Gather", [X, np.zeros((0, 2), np.int64)], {"axis": 2}),
        ("Gather", [X > 0, ints(1, -2)], {}),
        ("GatherElements", [X, np.array([[[-1, 0]], [[2, 1]]], np.int32)], {"axis": 1}),
        ("GatherND", [X, np.array([[[0, -1]], [[-2, 3]]])], {"batch_dims": 1}),
        ("ScatterND", [X, np.array([[[1, -1]], [[0, 0]]]), normal(2, 1, 4)], {}),
        ("ScatterND", [X, np.zeros((0, 3), np.int64), normal(0)], {}),
        ("ScatterElements", [X, np.array([[[-1, 0]], [[2, 1]]], np.int32), normal(2, 1, 2)], {"axis": 1}),
        ("OneHot", [np.float32([[-1, 2], [9, -4]]), np.float32(3), np.float32([2, 5])], {"axis": 1}),
        ("EyeLike", [X[0]], {"k": -1, "dtype": 7}),
        ("Dropout", [X, np.float32(0.5), np.False_], {"constant": [1, 2]}),
        ("Compress", [X, np.array([False, False])], {"axis": 1}),
        ("Compress", [X, np.array([True, False, True])], {"axis": -2, "constant": [1]}),
        ("Where", [np.array([True, False]), np.int64(2**62), ints(1, 2)], {}),
        ("Cast", [SPECIAL], {"to": 9}),
        ("Cast", [np.array([-1.9, 2.9, 100], np.float32)], {"to": 3}),
        ("Pow", [X, np.float32(2)], {"constant": [1]}),
        ("Pow", [X, np.float32(3)], {"constant": [1]}),
        ("Sigmoid", [np.array([-200, 200, 0], np.float32)], {}),
        ("Transpose", [np.float32(1)], {}),
        ("LayerNormalization", [normal(3, 1000), normal(1000, seed=1)], {"outputs": ("y", "", "inverse")}),
        ("Gemm", [normal(5, 3), normal(4, 5), normal(3, 1)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
    ],
)
def test_equals_onnxruntime(device, op_type, inputs, options):
    model, feeds = one_node(op_type, inputs, **options)
    assert_matches(run_twice(model, feeds, device), onnxruntime_outputs(model, feeds), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("op_type", "inputs", "options", "message"),
    [
        ("Add", [normal(2, 3), normal(4)], {}, r"\[2, 3\] and \[4\] do not broadcast"),
        ("MatMul", [normal(2, 3), normal(4, 2)], {}, "cannot be multiplied"),
        ("Reshape", [X, ints(5, -1)], {}, r"cannot reshape \[2, 3, 4\] to \[5, -1\]"),
        ("Reshape", [X, ints(-1, -1)], {}, "cannot reshape"),
        ("TopK", [X, ints(5)], {"outputs": ("y", "i")}, "k is 5"),
        ("Concat", [X, X[0]], {"axis": 0}, "cannot join"),
        ("Softmax", [X], {"axis": 3}, "axis 3 is out of range"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "a step is 0"),
        ("Range", [np.int64(0), np.int64(4), np.int64(0)], {}, "no range"),
        ("Compress", [X, X[0] > 0], {}, "cannot squeeze"),
        ("Einsum", [X, X], {"equation": "bij,bjk->bik"}, "do not fit 'bij,bjk'"),
        ("Einsum", [X], {"equation": "ij->i"}, "'ij' does not fit rank 3"),
        ("ScatterElements", [X, np.zeros((1, 1, 2), np.int64), X], {}, "updates have the shape"),
    ],
)
def test_shapes_that_do_not_fit_name_the_node(op_type, inputs, options, message):
    model, feeds = one_node(op_type, inputs, **options)
    with pytest.raises(ValueError, match=rf"^node 0 \({op_type} -> 'y'\): .*{message}"):
        Session(model, "cpu").run(None, feeds)


@pytest.mark.parametrize(("shape", "axis"), [((1_000_003,), 0), ((3, 70_001), 1), ((3000, 5), 0)])
def test_cumsum_at_size(device, shape, axis):
    x = np.rint(normal(*shape))
    results = run_twice(*one_node("CumSum", [x, np.int64(axis)], constant=[1]), device)
    assert_matches(results, [x.cumsum(axis)])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ibnd,jbnd->bnij", [(3, 2, 4, 5), (6, 2, 4, 5)]),
        ("bi,ijk,bk->bj", [(2, 3), (3, 4, 5), (2, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("aB,Bc", [(3, 1), (4, 5)]),
        ("ba,Cd", [(2, 3), (4, 5)]),
        ("iji,jk->i", [(3, 4, 3), (4, 2)]),
        ("i...i", [(3, 2, 3)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ki", [(2, 0), (0, 3)]),
        ("ij,k->k", [(2, 0), (3,)]),
    ],
)
def test_einsum(device, dtype, equation, shapes):
    inputs = [np.asarray(np.rint(3 * normal(*shape, seed=seed)), dtype) for seed, shape in enumerate(shapes)]
    assert_matches(run_twice(*one_node("Einsum", inputs, equation=equation), device), [np.einsum(equation, *inputs)])


@pytest.mark.parametrize("equation", ["ij->k", "ij->ii", "i.j", "ij,jk", "ij->i->j", "...i...->i"])
def test_a_malformed_equation_is_refused_at_load(equation):
    with pytest.raises(ModelError, match="Einsum"):
        Session(one_node("Einsum", [X[0]], equation=equation)[0], "cpu")


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint64, np.bool_])
@pytest.mark.parametrize(
    ("reduction", "ufunc"), [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)]
)
def test_scatters_reduce_many_updates_to_one_place(device, dtype, reduction, ufunc):
    random = np.random.default_rng(0)
    data, updates = (random.choice([-1, 1, 1, 2, 0.5], (rows, 3)) for rows in (50, 2000))
    data, updates = (x.astype(dtype) if dtype == np.float32 else x.astype(int).astype(dtype) for x in (data, updates))
    rows, expected = random.integers(-50, 50, (2000, 1)), data.copy()
    ufunc.at(expected, rows[:, 0], updates)
    for op_type, indices in [("ScatterND", rows), ("ScatterElements", rows.repeat(3, axis=1))]:
        model, feeds = one_node(op_type, [data, indices, updates], reduction=reduction)
        assert_matches(run_twice(model, feeds, device), [expected])
