"""The bounded forms replay on new values in our own capture, a caller's CuPy capture and `torch.cuda.graph`."""

import gc
from contextlib import contextmanager

import numpy as np
import pytest

import runtime
from runtime import CaptureRejected, UnsupportedSignature
from runtime.capture import Step, capture
from runtime.counters import counting
from runtime.executor import allocate_outputs
from runtime.workspace import Workspace
from tests.runtime.inputs import detections, draw, spec_of, to_device
from tests.runtime.oracle import assert_matches

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

from runtime.cuda.nms import BoundedNonMaxSuppression  # noqa: E402
from runtime.cuda.unique import BoundedUnique  # noqa: E402

SIZE = 200


class UniqueCase:
    """Successive inputs take the hash table and the sort in turn, and fit the bound and overflow it."""

    call, plan, scalars = staticmethod(runtime.unique), staticmethod(runtime.plan_unique), ()

    def __init__(self, length):
        self.length = length

    def inputs(self, seed):
        return [draw(np.random.default_rng(seed), "f", self.length, 10**5 if seed % 2 else 50)]

    def kernel(self, specs):
        return BoundedUnique(specs[0], SIZE)


class NmsCase:
    call, plan = staticmethod(runtime.non_max_suppression), staticmethod(runtime.plan_non_max_suppression)
    scalars = (np.array(90), np.array(0.3), np.array(0.2))

    def inputs(self, seed):
        return detections(np.random.default_rng(seed), 2, 2, 400, canvas=400 if seed % 2 else 10)

    def kernel(self, specs):
        return BoundedNonMaxSuppression(specs, SIZE)


class CupyCaller:
    put = staticmethod(to_device)

    @contextmanager
    def capturing(self):
        with cupy.cuda.Stream() as stream:
            stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
            try:
                yield
            finally:
                self.replay = stream.end_capture().launch


class TorchCaller:
    def __init__(self):
        self.torch = pytest.importorskip("torch")

    def put(self, array):
        return self.torch.from_numpy(array).cuda()

    def capturing(self):
        graph = self.torch.cuda.CUDAGraph()
        self.replay = graph.replay
        return self.torch.cuda.graph(graph)


each_case = pytest.mark.parametrize(
    "case", [UniqueCase(1000), UniqueCase(20000), NmsCase()], ids=["small Unique", "Unique", "NMS"]
)


@pytest.fixture(params=[CupyCaller, TorchCaller])
def caller(request):
    return request.param()


def assert_replays(case, put, tensors, replay, outputs):
    gc.collect()
    runtime.release_workspaces()
    bystanders = [cupy.full(2**power, 7, np.uint8) for power in range(9, 22) for _ in range(3)]
    for seed in range(1, 5):
        fresh = case.inputs(seed)
        for tensor, values in zip(tensors, fresh, strict=True):
            tensor[...] = put(values)
        replay()
        assert_matches(outputs, case.call(*fresh, *case.scalars, size=SIZE), bits=True)
    assert all((bystander.get() == 7).all() for bystander in bystanders)


@each_case
def test_there_is_no_transfer(case):
    tensors = [to_device(array) for array in case.inputs(0)]
    with counting() as spent:
        case.call(*tensors, *case.scalars, size=SIZE)
    assert (spent.launches, spent.algorithm_passes) == (2, 1)
    assert (spent.d2h_copies, spent.h2d_copies, spent.waits) == (0, 0, 0)


@each_case
def test_in_our_own_capture(case):
    with cupy.cuda.Stream():
        tensors = [to_device(array) for array in case.inputs(0)]
        inputs = [*tensors, *case.scalars]
        kernel = case.kernel([spec_of(value) for value in inputs])
        kernel.warm_up()
        outputs = allocate_outputs(kernel.output_specs, on_device=True)
        graph = capture([Step(kernel, inputs, outputs, Workspace().reserve(kernel.workspace_bytes))])
        assert_replays(case, to_device, tensors, graph.replay, outputs)


@each_case
def test_a_plan_in_a_callers_capture(case, caller):
    tensors = [caller.put(array) for array in case.inputs(0)]
    plan = case.plan(*tensors, *case.scalars, size=SIZE)
    with caller.capturing():
        assert plan.run(*tensors) is plan.outputs
    assert_replays(case, caller.put, tensors, caller.replay, plan.outputs)


@each_case
def test_a_plain_call_in_a_callers_capture(case, caller):
    tensors = [caller.put(array) for array in case.inputs(0)]
    with caller.capturing():
        outputs = case.call(*tensors, *case.scalars, size=SIZE)
    assert_replays(case, caller.put, tensors, caller.replay, outputs)


@each_case
def test_the_unbounded_form_refuses_and_spares_the_capture(case, caller):
    tensors = [caller.put(array) for array in case.inputs(0)]
    plan = case.plan(*tensors, *case.scalars, size=SIZE)
    with caller.capturing():
        with counting() as spent, pytest.raises(CaptureRejected, match=r"bounded form: pass size="):
            case.call(*tensors, *case.scalars)
        with pytest.raises(CaptureRejected, match="before the capture begins"):
            case.plan(*tensors, *case.scalars, size=SIZE)
        plan.run(*tensors)
    assert (spent.launches, spent.workspace_bytes) == (0, 0)
    assert_replays(case, caller.put, tensors, caller.replay, plan.outputs)


def test_an_input_long_enough_to_be_binned_replays(caller):
    case = UniqueCase(2**20)
    tensors = [caller.put(array) for array in case.inputs(0)]
    plan = case.plan(*tensors, size=SIZE)
    with caller.capturing():
        plan.run(*tensors)
    assert_replays(case, caller.put, tensors, caller.replay, plan.outputs)


def test_device_scalars_are_read_at_each_replay(caller):
    boxes, scores = NmsCase().inputs(1)
    tensors, threshold = [caller.put(boxes), caller.put(scores)], caller.put(np.float32([0.1]))
    plan = runtime.plan_non_max_suppression(*tensors, 90, 0.5, threshold, size=SIZE)
    with caller.capturing():
        plan.run(*tensors)
    threshold[...] = 0.95
    caller.replay()
    assert_matches(plan.outputs, runtime.non_max_suppression(boxes, scores, 90, 0.5, 0.95, size=SIZE))


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (lambda: cupy.zeros(9, np.float32), r"float32\[9\], but the plan was made for float32\[8\]"),
        (lambda: cupy.zeros(8, np.int32), r"int32\[8\], but the plan was made for float32\[8\]"),
        (lambda: np.zeros(8, np.float32), "on GPU 0"),
    ],
)
def test_a_plan_rejects_another_signature_before_it_launches(tensor, message):
    plan = runtime.plan_unique(cupy.zeros(8, np.float32), size=4)
    with counting() as spent, pytest.raises(UnsupportedSignature, match=message):
        plan.run(tensor())
    assert spent.launches == 0
