import functools

import numpy as np
import onnx.parser
import onnx.reference
import onnxruntime
import pytest

import runtime
from runtime import UnsupportedSignature
from runtime.counters import counting
from tests.runtime.inputs import awkward_values, detections, on_both_devices, to_device
from tests.runtime.oracle import assert_matches, to_host

NO_CAP = 2**40


@functools.cache
def _model(center, filtered):
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 11]>
        nms (float[b, n, 4] boxes, float[b, c, n] scores, int64[1] limit, float[1] iou, float[1] score)
            => (int64[k, 3] rows) {{
            rows = NonMaxSuppression <center_point_box = {center}> (boxes, scores, limit, iou{", score" * filtered})
        }}""")


@functools.cache
def _onnxruntime(center, filtered):
    model = _model(center, filtered).SerializeToString()
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def _reference(center, filtered):
    return onnx.reference.ReferenceEvaluator(_model(center, filtered))


def oracle(boxes, scores, limit, iou, score=None, center=0, implementation=_onnxruntime):
    scalars = {"limit": np.array([limit]), "iou": np.float32([iou]), "score": np.float32([score or 0])}
    return implementation(center, score is not None).run(None, {"boxes": boxes, "scores": scores, **scalars})[0]


def check(put, boxes, scores, *arguments):
    expected = oracle(boxes, scores, *arguments)
    assert_matches(runtime.non_max_suppression(put(boxes), put(scores), *arguments), expected)
    return expected


def kept(put, boxes, scores, *arguments):
    """The boxes that are kept of one image with one class."""
    rows = runtime.non_max_suppression(put(np.float32([boxes])), put(np.float32([[scores]])), *arguments)
    return to_host(rows)[:, 2].tolist()


def apart(count):
    return [[3 * index, 0, 3 * index + 1, 1] for index in range(count)]


@on_both_devices
def test_an_iou_at_the_threshold_is_kept(put):
    boxes = [[0, 0, 2, 1], [0, 0, 1, 1]]
    assert kept(put, boxes, [2, 1], 9, 0.5) == [0, 1]
    assert kept(put, boxes, [2, 1], 9, np.nextafter(np.float32(0.5), np.float32(0))) == [0]


@on_both_devices
def test_a_score_at_the_threshold_is_dropped(put):
    assert kept(put, apart(3), [0.3, 0.5, 0.1], 9, 0.5, 0.3) == [1]
    assert kept(put, apart(4), [-0.0, 1e-45, 0.0, -1e-45], 9, 0.5, 0.0) == [1]


@on_both_devices
def test_ties_go_to_the_lower_index(put):
    assert kept(put, apart(4), [-0.0, 1, 0.0, 1], 9, 0.5) == [1, 3, 0, 2]


@on_both_devices
def test_nan_scores_are_never_selected(put):
    scores = [np.nan, -np.inf, np.inf, -np.nan]
    assert kept(put, apart(4), scores, 9, 0.5) == [2, 1]
    assert kept(put, apart(4), scores, 9, 0.5, -np.inf) == [2]
    assert kept(put, apart(4), scores, 9, 0.5, np.nan) == []


@on_both_devices
def test_a_suppressed_box_suppresses_nothing(put):
    chain = [[index, 0, index + 4, 1] for index in range(300)]
    assert kept(put, chain, -np.arange(300), NO_CAP, 0.5) == list(range(0, 300, 2))


@on_both_devices
def test_centre_boxes_are_x_y_width_height(put):
    assert kept(put, [[0, 0, 10, 1], [2, 0, 10, 1], [0, 2, 10, 1]], [3, 2, 1], 9, 0.5, None, 1) == [0, 2]


@on_both_devices
@pytest.mark.parametrize("limit", [0, -3, None])
def test_no_allowance_selects_nothing(put, limit):
    assert kept(put, apart(2), [1, 2], limit) == []


@on_both_devices
@pytest.mark.parametrize("count", [1, 31, 32, 33, 95, 96, 97, 127, 128, 129, 256, 257, 2048, 2049, 4097])
def test_one_class_around_the_tile_sizes(put, count):
    rng = np.random.default_rng(count)
    check(put, *detections(rng, 1, 1, count), NO_CAP, 0.5)
    check(put, *detections(rng, 1, 1, count, canvas=12, on_grid=True), NO_CAP, 0.25)


@on_both_devices
@pytest.mark.parametrize("seed", range(24))
def test_random_cases_equal_onnxruntime(put, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 4), rng.choice([1, 2, 9]), rng.choice([3, 50, 200, 500])
    boxes, scores = detections(rng, *shape, canvas=rng.choice([6, 40]), on_grid=seed % 2)
    for limit in (1, 7, 130, NO_CAP):
        iou, score = rng.choice([0, 0.25, 1 / 3, 0.5, 1]), [None, -1, 0.25, 0.875][rng.integers(4)]
        check(put, boxes, scores, limit, iou, score, seed // 2 % 2)


@on_both_devices
@pytest.mark.parametrize("center", [0, 1])
def test_equals_the_onnx_reference(put, center):
    boxes, scores = detections(np.random.default_rng(1), 2, 2, 25, canvas=20)
    expected = oracle(boxes, scores, 6, 0.4, 0.2, center, _reference)
    assert_matches(runtime.non_max_suppression(put(boxes), put(scores), 6, 0.4, 0.2, center), expected)


@on_both_devices
def test_each_batch_has_its_own_boxes(put):
    boxes = np.float32([apart(2), [[0, 0, 1, 1]] * 2])
    rows = check(put, boxes, np.float32([[[1, 2]], [[1, 2]]]), 9, 0.5)
    assert rows.tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 1]]


@on_both_devices
@pytest.mark.parametrize("scale", [1e-22, 1e-19, 1e15])
def test_subnormal_and_huge_areas(put, scale):
    boxes, scores = detections(np.random.default_rng(2), 1, 1, 200, canvas=30)
    assert 1 < len(check(put, boxes * np.float32(scale), scores, NO_CAP, 0.3)) < 200


@pytest.mark.gpu
@pytest.mark.parametrize("center", [0, 1])
@pytest.mark.parametrize("iou", [0, 1e-40, 0.5, 1])
def test_awkward_coordinates_and_scores_equal_the_cpu(center, iou):
    rng = np.random.default_rng(3)
    awkward = awkward_values(np.dtype(np.float32))
    boxes, scores = detections(rng, 2, 2, 600, canvas=5, on_grid=True)
    boxes, scores = (np.where(rng.random(x.shape) < 0.3, rng.choice(awkward, x.shape), x) for x in (boxes, scores))
    expected = runtime.non_max_suppression(boxes, scores, NO_CAP, iou, None, center)
    assert_matches(
        runtime.non_max_suppression(to_device(boxes), to_device(scores), NO_CAP, iou, None, center), expected
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "canvas", "limit", "score"),
    [
        pytest.param((1, 1, 40000), 150, NO_CAP, None, id="more tiles than blocks"),
        pytest.param((1, 8, 8192), 100, NO_CAP, None, id="one block counts"),
        pytest.param((1, 1, 65537), 100, 300, None, id="two blocks count"),
        pytest.param((8, 80, 8400), 600, 100, 0.9995, id="a detector"),
        pytest.param((3, 400, 1000), 100, 20, None, id="several sort tiles per block"),
        pytest.param((70000, 2, 2), 5, 2, 0.3, id="tiny segments"),
    ],
)
def test_sizes_that_fill_the_device(shape, canvas, limit, score):
    check(to_device, *detections(np.random.default_rng(4), *shape, canvas=canvas), limit, 0.5, score)


@pytest.mark.gpu
@pytest.mark.parametrize("count", [1024, 1025, 2048, 2049, 5000])
def test_candidates_around_whole_sort_tiles_per_block(few_blocks, count):
    check(to_device, *detections(np.random.default_rng(count), 2, 2 * few_blocks, count, canvas=60), 50, 0.5)


@on_both_devices
@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_batches_classes_and_boxes(put, shape):
    boxes, scores = map(put, detections(np.random.default_rng(5), *shape))
    assert_matches(runtime.non_max_suppression(boxes, scores, 5, 0.5), np.empty((0, 3), np.int64))
    assert_matches(runtime.non_max_suppression(boxes, scores, 5, 0.5, size=2), [np.full((2, 3), -1), np.array(0)])


@on_both_devices
def test_strided_input(put):
    boxes, scores = detections(np.random.default_rng(6), 2, 3, 150)
    head = put(np.concatenate([boxes, scores.transpose(0, 2, 1)], axis=2))
    rows = runtime.non_max_suppression(head[:, :, :4], head[:, :, 4:].transpose(0, 2, 1), 20, 0.5)
    assert_matches(rows, oracle(boxes, scores, 20, 0.5))


@on_both_devices
@pytest.mark.parametrize(("integer", "real", "shape"), [("q", "f", (1,)), ("i", "d", ())])
def test_scalars_may_be_tensors(put, integer, real, shape):
    boxes, scores = detections(np.random.default_rng(7), 1, 2, 100, canvas=30)
    scalars = [put(np.full(shape, value, dtype)) for value, dtype in [(9, integer), (0.2, real), (0.7, real)]]
    assert_matches(runtime.non_max_suppression(put(boxes), put(scores), *scalars), oracle(boxes, scores, 9, 0.2, 0.7))


@on_both_devices
def test_the_bounded_form_pads_or_cuts_and_counts(put):
    boxes, scores = detections(np.random.default_rng(8), 2, 3, 100)
    rows = oracle(boxes, scores, 10, 0.5)
    for size in (0, len(rows) - 1, len(rows), len(rows) + 1, 5000):
        padded = np.concatenate([rows, np.full((size, 3), -1)])[:size]
        results = runtime.non_max_suppression(put(boxes), put(scores), 10, 0.5, size=size)
        assert_matches(results, [padded, np.array(len(rows))])


@on_both_devices
@pytest.mark.parametrize("iou", [-0.1, 1.5, np.nan])
def test_a_bad_iou_threshold_is_an_error_and_the_next_call_works(put, iou):
    for threshold in (iou, put(np.float32(iou))):
        with pytest.raises(ValueError, match="iou_threshold must be between 0 and 1"):
            kept(put, apart(2), [1, 2], 9, threshold)
    assert kept(put, apart(2), [1, 2], 9, 0.5) == [1, 0]


@pytest.mark.gpu
def test_the_bounded_form_reports_a_bad_device_threshold_in_its_count():
    boxes, scores = map(to_device, detections(np.random.default_rng(9), 1, 1, 5))
    results = runtime.non_max_suppression(boxes, scores, 5, to_device(np.float32(2)), size=1)
    assert_matches(results, [np.full((1, 3), -1), np.array(-1)])


@on_both_devices
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": np.zeros((1, 3, 4))}, "boxes must be float32, not float64"),
        ({"boxes": np.zeros((3, 4), np.float32)}, r"\[batch, n, 4\], not \[3, 4\]"),
        ({"scores": np.zeros((1, 2, 4), np.float32)}, r"\[1, classes, 3\] to match boxes, not \[1, 2, 4\]"),
        ({"max_output_boxes_per_class": 1.5}, "must be int32 or int64"),
        ({"iou_threshold": np.zeros(2, np.float32)}, "must hold one value"),
        ({"center_point_box": 2}, "must be 0 or 1"),
    ],
)
def test_what_it_cannot_do_is_declined_before_it_runs(put, change, message):
    boxes, scores = detections(np.random.default_rng(10), 1, 2, 3)
    arguments = {"boxes": boxes, "scores": scores, "max_output_boxes_per_class": 1} | change
    arguments = {name: put(value) if isinstance(value, np.ndarray) else value for name, value in arguments.items()}
    with counting() as spent, pytest.raises(UnsupportedSignature, match=message):
        runtime.non_max_suppression(**arguments)
    assert (spent.algorithm_passes, spent.launches) == (0, 0)


@pytest.mark.gpu
def test_boxes_and_scores_must_be_on_one_device():
    boxes, scores = detections(np.random.default_rng(11), 1, 2, 3)
    with pytest.raises(UnsupportedSignature, match="scores is on GPU 0 but boxes is on the host"):
        runtime.non_max_suppression(boxes, to_device(scores), 1)


@pytest.mark.gpu
def test_the_same_input_gives_the_same_rows():
    boxes, scores = map(to_device, detections(np.random.default_rng(12), 2, 3, 5000, canvas=60, on_grid=True))
    first = to_host(runtime.non_max_suppression(boxes, scores, NO_CAP, 0.5))
    for _ in range(10):
        assert_matches(runtime.non_max_suppression(boxes, scores, NO_CAP, 0.5), first)
