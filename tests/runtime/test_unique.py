import itertools

import numpy as np
import onnx.helper
import onnx.reference
import onnxruntime
import pytest

import runtime
from runtime import UnsupportedSignature
from runtime.api import UNIQUE_OUTPUTS
from runtime.counters import counting
from tests.runtime.inputs import DTYPES, awkward_values, clustered, draw, on_both_devices, to_device
from tests.runtime.oracle import assert_matches, to_host

in_both_orders = pytest.mark.parametrize("in_order", [True, False], ids=["sorted", "first-seen"])


def numpy_unique(x, axis=None, in_order=True):
    if axis is None:
        items = x = x.reshape(-1)
    else:
        # NumPy tells rows with NaNs apart, so it is given each element's rank.
        ranks = np.unique(x.reshape(-1), return_inverse=True)[1].reshape(x.shape)
        rows = np.moveaxis(ranks, axis, 0).reshape(x.shape[axis], -1)
        items = np.unique(rows, axis=0, return_inverse=True)[1].reshape(-1)
    _, indices, inverse, counts = np.unique(items, return_index=True, return_inverse=True, return_counts=True)
    if not in_order:
        order = np.argsort(indices)
        indices, inverse, counts = indices[order], np.argsort(order)[inverse], counts[order]
    return [np.take(x, indices, axis), indices, inverse, counts]


def check(put, x, axis=None, in_order=True):
    with np.errstate(invalid="ignore"):
        expected = numpy_unique(x, axis, in_order)
    assert_matches(runtime.unique(put(x), axis, in_order), expected, bits=True)


@on_both_devices
def test_the_onnx_example(put):
    results = runtime.unique(put(np.array([2, 1, 1, 3, 4, 3], np.float32)), sorted=False)
    expected = [np.array([2, 1, 3, 4], np.float32), [0, 1, 3, 4], [0, 1, 1, 2, 3, 2], [1, 2, 2, 1]]
    assert_matches(results, [np.asarray(output) for output in expected])


@on_both_devices
@pytest.mark.parametrize("dtype", "efd")
def test_nans_and_zeros_are_one_group_each_and_keep_their_first_bits(put, dtype):
    x = np.array([-np.nan, -0.0, np.inf, 0.0, np.nan, -1], dtype)
    expected = [x[[5, 1, 2, 0]], np.array([5, 1, 2, 0]), np.array([3, 1, 2, 1, 3, 0]), np.array([1, 2, 1, 2])]
    assert_matches(runtime.unique(put(x)), expected, bits=True)


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_equals_numpy(put, dtype, in_order):
    rng = np.random.default_rng(1)
    check(put, awkward_values(dtype), None, in_order)
    for length, distinct in [(1, 1), (300, 40), (300, 3000), (9000, 40), (9000, 30000)]:
        check(put, draw(rng, dtype, length, distinct), None, in_order)


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("length", [2, 31, 32, 33, 256, 257, 511, 512, 513, 2049, 6144, 6145, 8192, 8193, 40001])
def test_lengths_around_a_warp_a_block_and_a_tile(put, length, in_order):
    rng = np.random.default_rng(length)
    for dtype, distinct in itertools.product("fq", [1, 7, length // 2, 100 * length]):
        check(put, draw(rng, dtype, length, min(distinct, 10**5)), None, in_order)


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("distinct", [2047, 2048, 2049, 9000])
def test_distinct_counts_around_the_hash_tables_capacity(put, distinct, in_order):
    rng = np.random.default_rng(distinct)
    # So few are not the commonest value that a sample always promises a fit.
    x = np.concatenate([np.arange(distinct, dtype=np.int32) * 4099, np.zeros(20 * distinct, np.int32)])
    check(put, rng.permutation(x), None, in_order)  # Every block's keys fit, but perhaps not all of them together.
    check(put, x, None, in_order)


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("dtype", "fq")
@pytest.mark.parametrize("change", [16383, 16384, 16385, 50000])
def test_keys_that_first_occur_after_the_leading_ones(put, change, dtype, in_order):
    rng = np.random.default_rng(change)
    x = draw(rng, dtype, 70000, 1500)
    x[:change] = rng.choice(x[:300], change)
    check(put, x, None, in_order)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", "iQ")
def test_an_outlier_that_the_sample_misses(dtype):
    rng = np.random.default_rng(12)
    for bits in (23, 24, 25, 8 * np.dtype(dtype).itemsize - 2):
        x = rng.integers(0, 2**bits, 50000).astype(dtype)
        x[[7, -7]] = np.iinfo(dtype).max, np.iinfo(dtype).min
        check(to_device, x)


@pytest.mark.gpu
def test_keys_that_collide_in_the_hash_table():
    from benchmarks.unique_and_nms import colliding_keys

    for count in (8, 9, 96, 97, 200):
        x = np.concatenate([colliding_keys(count), np.full(20000, 5, np.int32)])
        check(to_device, np.random.default_rng(count).permutation(x))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", "fq")
@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize("threshold", ["a block per multiprocessor", "a tile per block", "a large tile", "unbinned"])
def test_lengths_that_fill_the_device(threshold, past, dtype):
    import cupy

    from runtime.cuda.unique import BINNED_LENGTHS

    blocks = 2 * cupy.cuda.Device().attributes["MultiProcessorCount"]
    lengths = {
        "a block per multiprocessor": blocks * 2048,
        "a tile per block": blocks * 4096,
        "a large tile": blocks * 6144,
    }
    length = lengths.get(threshold, BINNED_LENGTHS.start - 1) + past
    rng = np.random.default_rng(length)
    for distinct in (1000, length // 2):
        check(to_device, draw(rng, dtype, length, distinct), None, in_order=bool(past))


@pytest.mark.gpu
@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize("tiles", [1, 1.5, 2, 2.5, 3, 4, 16])
def test_lengths_around_whole_tiles_per_block(few_blocks, tiles, past):
    length = int(few_blocks * tiles * 4096) + past
    rng = np.random.default_rng(length)
    for dtype, distinct in itertools.product("fq", [1000, length]):
        check(to_device, draw(rng, dtype, length, distinct), None, in_order=bool(past))
    check(to_device, clustered(rng, length, [5]))
    check(to_device, clustered(rng, length, [65]))


@pytest.mark.gpu
@pytest.mark.parametrize("length", [2**14, 2**18, 2**18 + 1, 2**22])
@pytest.mark.parametrize("sizes", [[], [2, 3, 33, 63, 64] * 3, [65], [7, 200]], ids=["no", "short", "long", "both"])
def test_wide_keys_with_clusters_that_share_a_prefix(length, sizes):
    check(to_device, clustered(np.random.default_rng(length), length, sizes))


@pytest.mark.gpu
@in_both_orders
def test_wide_keys_that_a_prefix_hardly_tells_apart(in_order):
    rng = np.random.default_rng(10)
    hashes = rng.integers(0, 2**63, 2**16)
    check(to_device, np.concatenate([hashes, hashes + 1, hashes - 1, hashes[:40].repeat(100)]), None, in_order)
    check(to_device, np.append(hashes % 50000, 2**63 - 1), None, in_order)
    check(to_device, rng.standard_normal(2**18), None, in_order)


@pytest.mark.gpu
def test_more_tiles_than_a_block_counts_at_once():
    import cupy

    blocks = 2 * cupy.cuda.Device().attributes["MultiProcessorCount"]
    length = 16 * blocks * 4096 + 1
    x = np.random.default_rng(0).integers(-length, length, length, np.int32)
    assert_matches(runtime.unique(to_device(x)), runtime.unique(x))


@pytest.mark.gpu
@pytest.mark.parametrize("past", [0, 1])
def test_the_longest_binned_input(past):
    from runtime.cuda.unique import BINNED_LENGTHS

    length = BINNED_LENGTHS.stop - 1 + past
    # An odd multiplier shuffles the integers below a power of two.
    x = np.arange(length, dtype=np.uint32) * np.uint32(0x9E3779B1) % np.uint32(2**24)
    _, _, inverse, _ = runtime.unique(to_device(x), outputs=["inverse_indices"])
    assert np.array_equal(to_host(inverse), x)


@pytest.mark.gpu
def test_many_rows():
    x = np.random.default_rng(0).integers(0, 40, (2**20 + 1, 2), np.int8)
    values, *rest = runtime.unique(to_device(x), 0, sorted=False)
    indices, inverse, counts = numpy_unique(x.view(np.int16), None, in_order=False)[1:]
    assert_matches([values, *rest], [x[indices], indices, inverse, counts])


@on_both_devices
@pytest.mark.parametrize("dtype", "iQ")
def test_keys_in_which_few_bits_vary(put, dtype):
    rng = np.random.default_rng(2)
    for shift, bits in [(0, 8), (0, 9), (3, 12), (14, 16), (13, 17)]:
        for length in (200, 12000):
            x = (rng.integers(0, 2**bits, length) << shift) - 1001
            check(put, x.astype(dtype))


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("dtype", "?befq")
@pytest.mark.parametrize("shape", [(9,), (40, 1), (1, 7), (300, 3), (20, 31), (20, 32), (20, 33), (3, 2100), (5, 6, 2)])
def test_axis_mode_equals_numpy(put, shape, dtype, in_order):
    rng = np.random.default_rng(3)
    for axis in range(-1, len(shape)):
        x = draw(rng, dtype, shape, 6)
        x = np.take(x, rng.integers(0, shape[axis], shape[axis]), axis)
        check(put, x, axis, in_order)


@on_both_devices
@pytest.mark.parametrize("width", [31, 32, 70])
def test_rows_that_differ_only_at_the_end(put, width):
    x = np.zeros((200, width), np.float32)
    x[:, -1] = draw(np.random.default_rng(4), "f", 200, 50)
    check(put, x, 0)


@on_both_devices
@in_both_orders
@pytest.mark.parametrize(("axis", "distinct"), [(None, 12), (None, 5000), (0, 2)])
def test_any_subset_of_outputs(put, axis, distinct, in_order):
    x = draw(np.random.default_rng(5), "f", (2100, 3), distinct)
    everything = numpy_unique(x, axis, in_order)
    for wanted in itertools.product([False, True], repeat=4):
        results = runtime.unique(put(x), axis, in_order, outputs=list(itertools.compress(UNIQUE_OUTPUTS, wanted)))
        assert_matches(results, [out if on else None for out, on in zip(everything, wanted, strict=True)], bits=True)


@on_both_devices
@pytest.mark.parametrize("axis", [None, 0, 2])
@pytest.mark.parametrize("distinct", [3, 10000])
@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[::2, 1:, ::3], id="stepped"),
        pytest.param(lambda x: x[::-1, :, ::-1], id="reversed"),
        pytest.param(lambda x: x.transpose(2, 0, 1), id="transposed"),
        pytest.param(lambda x: x[1:], id="offset"),
    ],
)
def test_strided_input(put, view, distinct, axis):
    x = draw(np.random.default_rng(6), "f", (61, 13, 49), distinct)
    assert_matches(runtime.unique(view(put(x)), axis), numpy_unique(view(x), axis), bits=True)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", "Hfq")
def test_long_strided_input(dtype):
    rng = np.random.default_rng(11)
    x = clustered(rng, 2**17, [5, 200]) if dtype == "q" else draw(rng, dtype, 2**17, 50000)
    assert_matches(runtime.unique(to_device(x)[::-2]), numpy_unique(x[::-2]), bits=True)


@on_both_devices
def test_a_scalar(put):
    check(put, np.array(2.5, np.float32))


@on_both_devices
@in_both_orders
@pytest.mark.parametrize(
    ("shape", "axis", "values_shape"),
    [((0,), None, (0,)), ((3, 0), None, (0,)), ((0, 3), 0, (0, 3)), ((0, 0), 1, (0, 0))],
)
def test_no_items(put, shape, axis, values_shape, in_order):
    nothing = np.empty(0, np.int64)
    results = runtime.unique(put(np.empty(shape, np.float32)), axis, in_order)
    assert_matches(results, [np.empty(values_shape, np.float32), nothing, nothing, nothing])


@on_both_devices
@in_both_orders
def test_empty_slices_are_one_group(put, in_order):
    results = runtime.unique(put(np.empty((3, 0), np.float32)), 0, in_order)
    assert_matches(results, [np.empty((1, 0), np.float32), np.array([0]), np.array([0, 0, 0]), np.array([3])])


@on_both_devices
@in_both_orders
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_equals_the_onnx_implementations(put, axis, in_order):
    x = np.random.default_rng(7).integers(-1, 2, (30, 3)).astype(np.float32)
    attributes = {"sorted": int(in_order)} | ({} if axis is None else {"axis": axis})
    node = onnx.helper.make_node("Unique", ["x"], UNIQUE_OUTPUTS, **attributes)
    graph = onnx.helper.make_graph(
        [node],
        "unique",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)],
        [onnx.helper.make_empty_tensor_value_info(name) for name in UNIQUE_OUTPUTS],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 11)], ir_version=8)
    results = runtime.unique(put(x), axis, in_order)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    assert_matches(results, session.run(None, {"x": x}))
    if in_order:  # Before onnx 1.24, the reference is wrong in first-seen order.
        assert_matches(results, onnx.reference.ReferenceEvaluator(model).run(None, {"x": x}))


@on_both_devices
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("distinct", [4, 5000])
@in_both_orders
def test_the_bounded_form_pads_or_cuts_and_counts(put, axis, distinct, in_order):
    x = draw(np.random.default_rng(8), "f", (700, 5, 2), distinct)
    values, indices, inverse, counts = numpy_unique(x, axis, in_order)
    groups = len(indices)

    def resized(array, size, fill, axis=0):
        shape = [size if index == axis else extent for index, extent in enumerate(array.shape)]
        padded = np.concatenate([array, np.full(shape, fill, array.dtype)], axis)
        return np.take(padded, np.arange(size), axis)

    for size in (0, groups - 1, groups, groups + 1, 9000):
        expected = [
            resized(values, size, -2.5, axis or 0),
            resized(indices, size, -1),
            inverse,
            resized(counts, size, 0),
        ]
        results = runtime.unique(put(x), axis, in_order, size=size, fill_value=-2.5)
        assert_matches(results, [*expected, np.array(groups)], bits=True)


@on_both_devices
@pytest.mark.parametrize(
    ("dtype", "fill"), [("f", 0.0), ("f", -0.0), ("e", np.nan), ("b", -1), ("Q", 2**64 - 1), ("?", True)]
)
def test_the_bounded_form_of_nothing_is_all_fill(put, dtype, fill):
    results = runtime.unique(put(np.empty(0, dtype)), size=2, fill_value=fill)
    expected = [np.full(2, fill, dtype), np.full(2, -1), np.empty(0, np.int64), np.zeros(2, np.int64), np.array(0)]
    assert_matches(results, expected, bits=True)


@on_both_devices
@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("F", {}, "not complex64"),
        ("f", {"axis": 2}, "axis 2 is out of range"),
        ("f", {"axis": -3}, "axis -3 is out of range"),
        ("f", {"size": -1}, "size must be between"),
        ("B", {"size": 1, "fill_value": -1}, "cannot be represented as uint8"),
        ("i", {"size": 1, "fill_value": np.nan}, "cannot be represented as int32"),
    ],
)
def test_what_it_cannot_do_is_declined_before_it_runs(put, dtype, options, message):
    x = put(np.zeros((2, 2), dtype))
    with counting() as spent, pytest.raises(UnsupportedSignature, match=message):
        runtime.unique(x, **options)
    assert (spent.algorithm_passes, spent.launches) == (0, 0)


def test_a_misspelt_output_is_an_error():
    with pytest.raises(ValueError, match="inverse_indices"):
        runtime.unique(np.zeros(2), outputs=["inverse"])


def test_lists_and_swapped_bytes_are_accepted():
    assert_matches(runtime.unique([3, 1, 3])[0], np.array([1, 3]))
    assert_matches(runtime.unique(np.array([256, 1], ">i4"))[0], np.array([1, 256], np.int32))


@pytest.mark.gpu
@pytest.mark.parametrize("distinct", [500, 100000])
def test_the_same_input_gives_the_same_bits(distinct):
    x = to_device(draw(np.random.default_rng(9), "f", 200000, distinct))
    first = [to_host(output) for output in runtime.unique(x, sorted=False)]
    for _ in range(10):
        assert_matches(runtime.unique(x, sorted=False), first, bits=True)
