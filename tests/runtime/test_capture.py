import gc

import numpy as np
import pytest

from runtime import CaptureRejected, CaptureSupport, Kernel
from runtime.capture import Step, capture
from runtime.counters import counting
from tests.runtime.oracle import assert_matches

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu


class Promising(Kernel):
    """Says that it can be captured, whatever `function` does."""

    def __init__(self, function):
        self.function = function

    def capture_support(self):
        return CaptureSupport.supported()

    def execute(self, inputs, outputs, workspace):
        outputs[0][...] = self.function(inputs[0])


@pytest.fixture
def stream():
    with cupy.cuda.Stream() as stream:
        yield stream


def step(function, length=1000):
    return Step(Promising(function), [cupy.arange(length, dtype=np.float32)], [cupy.empty(length, np.float32)])


def test_replay_follows_new_input_values(stream):
    first = step(lambda x: x * 2)
    second = Step(Promising(lambda x: x + 1), first.outputs, [cupy.empty(1000, np.float32)])
    with counting() as spent:
        graph = capture([first, second])
        for seed in range(3):
            values = np.random.default_rng(seed).random(1000, np.float32)
            first.inputs[0].set(values)
            graph.replay()
            assert_matches(second.outputs[0], values * 2 + 1)
    assert (spent.graph_captures, spent.graph_replays) == (1, 3)


def test_replay_writes_to_no_memory_that_was_allocated_later(stream):
    graph = capture([step(lambda x: (x + 1) * (x + 2))])
    gc.collect()
    bystanders = [cupy.full(1000, -7, np.float32) for _ in range(64)]
    graph.replay()
    assert all((bystander.get() == -7).all() for bystander in bystanders)


def test_temporaries_may_outgrow_the_first_run(stream):
    repeats = iter([1, 5000])
    growing = step(lambda x: cupy.tile(x, next(repeats))[:1000] + 1)
    graph = capture([growing])
    growing.inputs[0].fill(4)
    graph.replay()
    assert_matches(growing.outputs[0], np.full(1000, 5, np.float32))


def _read(x):
    return float(x[0])


def _wait(x):
    cupy.cuda.get_current_stream().synchronize()
    return x


def _raise_when_capturing(x):
    if cupy.cuda.get_current_stream().is_capturing():
        raise RuntimeError("the kernel's own error")
    return x


@pytest.mark.parametrize("broken", [_read, _wait, _raise_when_capturing])
def test_a_failed_capture_leaves_the_stream_usable(stream, broken):
    with pytest.raises(RuntimeError):
        capture([step(broken)])
    assert not stream.is_capturing()
    assert gc.isenabled()
    working = step(lambda x: -x)
    graph = capture([working])
    working.inputs[0].fill(3)
    graph.replay()
    assert_matches(working.outputs[0], np.full(1000, -3, np.float32))


def test_the_default_stream_is_refused():
    with pytest.raises(CaptureRejected, match="default stream"):
        capture([step(abs)])


def test_a_capturing_stream_is_refused(stream):
    steps = [step(abs)]
    stream.begin_capture()
    try:
        with pytest.raises(CaptureRejected, match="already capturing"):
            capture(steps)
    finally:
        stream.end_capture()
