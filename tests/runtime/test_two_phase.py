"""What the `DeviceWorkspace` kernels cost, and what they refuse."""

import json

import numpy as np
import pytest

import runtime
from runtime import CaptureRejected, UnsupportedSignature
from runtime.api import UNIQUE_OUTPUTS
from runtime.capture import Step, capture
from runtime.counters import Counters, counting
from runtime.executor import run_kernel
from runtime.kernel import TensorSpec
from runtime.workspace import Workspace
from tests.runtime.inputs import detections, draw, spec_of, to_device
from tests.runtime.oracle import assert_matches

cupy = pytest.importorskip("cupy")

from runtime.cuda.nms import BoundedNonMaxSuppression, NonMaxSuppression  # noqa: E402
from runtime.cuda.nonzero import NonZero  # noqa: E402
from runtime.cuda.unique import BoundedUnique, Unique  # noqa: E402

FLOAT32 = np.dtype(np.float32)


def unique_case(length, distinct=100):
    x = draw(np.random.default_rng(0), "f", length, distinct)
    return Unique(spec_of(x)), [x]


def nms_case(count):
    inputs = [*detections(np.random.default_rng(0), 2, 4, count), np.array(9), np.float32([0.5]), np.float32([0.1])]
    return NonMaxSuppression([spec_of(value) for value in inputs]), inputs


def nonzero_case(length):
    x = np.arange(length) % 3
    return NonZero(spec_of(x)), [x]


def warmed(case):
    kernel, inputs = case
    kernel.warm_up()
    return kernel, [to_device(value) for value in inputs]


#: With the workspace that the formulas in docs/runtime/unique-and-nms.md give.
CASES = [
    pytest.param(lambda: unique_case(1024), 667648 + 20.5 * 1024 + 1024, id="Unique, small"),
    pytest.param(lambda: unique_case(16384), 667648 + 20.75 * 16384, id="Unique, hashed"),
    pytest.param(lambda: unique_case(16384, 9000), 667648 + 20.75 * 16384, id="Unique, sorted"),
    pytest.param(lambda: nms_case(256), 592128 + 24.75 * 2048 + 1024, id="NMS"),
    pytest.param(lambda: nonzero_case(16384), 2304 + 16384 / 4, id="NonZero"),
]
each_case = pytest.mark.parametrize(("case", "workspace_bytes"), CASES)
each_kernel = pytest.mark.parametrize("case", [unique_case, nms_case, nonzero_case])


@each_case
def test_workspace_follows_the_published_formula(case, workspace_bytes):
    assert case()[0].workspace_bytes == workspace_bytes


def test_nms_workspace_is_small_for_many_boxes():
    specs = [TensorSpec((1, 100000, 4), FLOAT32), TensorSpec((1, 1, 100000), FLOAT32)]
    assert NonMaxSuppression(specs).workspace_bytes < 4 * 2**20


@each_kernel
def test_the_refusal_names_its_causes(case):
    reason = case(8)[0].capture_support().reason
    assert all(cause in reason for cause in ("two-phase path", "8-byte count D2H", "dynamic output allocation"))


def test_the_bounded_forms_say_supported():
    specs = [TensorSpec((1, 9, 4), FLOAT32), TensorSpec((1, 1, 9), FLOAT32)]
    assert runtime.subgraph_graph_capturable([BoundedUnique(specs[0], 5), BoundedNonMaxSuppression(specs, 5)])


@pytest.mark.parametrize(
    "build",
    [
        Unique,
        NonZero,
        lambda huge: NonMaxSuppression([TensorSpec((2, 2**15, 4), FLOAT32), huge]),
        lambda huge: BoundedUnique(TensorSpec((1, 2**15), FLOAT32), 2**16, axis=0),
    ],
)
def test_a_size_past_the_limit_is_declined(build):
    with pytest.raises(UnsupportedSignature, match="2,147,483,648 elements, past the limit of 2,147,483,647"):
        build(TensorSpec((2, 2**15, 2**15), FLOAT32))


@pytest.mark.gpu
@each_case
def test_one_pass_two_launches_and_one_count(case, workspace_bytes):
    kernel, inputs = warmed(case())
    with counting() as spent:
        run_kernel(kernel, inputs)
    assert spent == Counters(
        launches=2,
        algorithm_passes=1,
        d2h_copies=1,
        d2h_bytes=8,
        workspace_bytes=workspace_bytes,
        workspace_allocations=1,
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("length", "launches"), [(2**20 - 1, 2), (2**20, 3)])
def test_a_long_inverse_costs_a_launch_and_no_second_read(length, launches):
    kernel, inputs = warmed(unique_case(length, 9000))
    with counting() as spent:
        run_kernel(kernel, inputs)
    assert (spent.launches, spent.algorithm_passes, spent.d2h_copies, spent.d2h_bytes) == (launches, 1, 1, 8)


@pytest.mark.gpu
@each_kernel
def test_empty_input_costs_nothing(case):
    kernel, inputs = warmed(case(0))
    with counting() as spent:
        run_kernel(kernel, inputs)
    assert (spent.launches, spent.d2h_copies) == (0, 0)


@pytest.mark.gpu
@each_case
def test_results_do_not_depend_on_what_the_workspace_held(case, workspace_bytes):
    kernel, inputs = warmed(case())
    workspace = Workspace()
    workspace.reserve(kernel.workspace_bytes).fill(0)
    expected = run_kernel(kernel, inputs, workspace)
    for byte in (1, 0xFF):
        workspace.reserve(kernel.workspace_bytes).fill(byte)
        assert_matches(run_kernel(kernel, inputs, workspace), expected, bits=True)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "axis"), [((900,), None), ((3, 50, 2), 1), ((0,), None), ((3, 0), 0), ((3, 0), 1), ((2**20,), None)]
)
@pytest.mark.parametrize("names", [UNIQUE_OUTPUTS, ["inverse_indices"], ["values", "counts"], ["indices"], []])
def test_a_call_gives_what_the_executor_does(shape, axis, names):
    """`runtime.unique` takes a shorter way through the two phases."""
    x = draw(np.random.default_rng(0), "f", shape, 3)
    kernel, inputs = warmed((Unique(spec_of(x), axis, True, [name in names for name in UNIQUE_OUTPUTS]), [x]))
    with counting() as by_executor:
        from_executor = run_kernel(kernel, inputs)
    with counting() as by_call:
        from_call = runtime.unique(inputs[0], axis, outputs=names)
    by_call.workspace_allocations = by_executor.workspace_allocations
    assert by_call == by_executor
    for results in (from_executor, from_call):
        assert_matches(results, runtime.unique(x, axis, outputs=names), bits=True)


@pytest.mark.gpu
def test_a_small_input_is_not_read_after_the_count():
    x = np.float32([-0.0, np.nan, 0.0, 2])
    kernel, inputs = warmed((Unique(spec_of(x)), [x]))
    workspace = Workspace().reserve(kernel.workspace_bytes)
    outputs = [cupy.empty(each.shape, each.dtype) for each in kernel.prepare(inputs, workspace)]
    inputs[0].fill(7)
    kernel.materialize(inputs, outputs, workspace)
    assert kernel.reads_input_once and not unique_case(6145)[0].reads_input_once
    assert_matches(outputs, runtime.unique(x), bits=True)


class Allocations(cupy.cuda.MemoryHook):
    """Sees what the pool hands out, and what it has to get from cudaMalloc."""

    name = "Allocations"

    def __init__(self):
        self.from_pool, self.from_cuda = [], []

    def malloc_preprocess(self, *, size, **_):
        self.from_pool.append(size)

    def alloc_preprocess(self, *, mem_size, **_):
        self.from_cuda.append(mem_size)


@pytest.mark.gpu
def test_a_warm_call_allocates_only_the_outputs_that_were_asked_for():
    x = to_device(np.arange(5000, dtype=np.float32) % 300)
    runtime.unique(x, outputs=["values", "counts"])
    with counting() as spent, Allocations() as allocations:
        runtime.unique(x, outputs=["values", "counts"])
    assert (allocations.from_pool, allocations.from_cuda, spent.workspace_allocations) == ([1200, 2400], [], 0)
    with Allocations() as allocations:
        runtime.unique(x, outputs=["values", "inverse_indices"])
    assert allocations.from_pool == [40000, 1200]  # The inverse does not wait for the count.


@pytest.mark.gpu
@each_kernel
def test_capture_is_refused_before_either_phase(case):
    kernel, inputs = warmed(case(64))
    with cupy.cuda.Stream() as stream, counting() as spent:
        with pytest.raises(CaptureRejected, match=r"rejected before begin_capture:\s+0: .* 8-byte count D2H"):
            capture([Step(kernel, inputs, [])])
        assert not stream.is_capturing()
    assert spent == Counters()


@pytest.mark.gpu
def test_out_of_memory_is_an_error_and_the_next_call_works():
    x = to_device(np.arange(10**6, dtype=np.float32))
    runtime.release_workspaces()
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=2**22)
    with cupy.cuda.using_allocator(pool.malloc):
        with pytest.raises(MemoryError, match="Out of memory"):
            runtime.unique(x)
        assert_matches(runtime.unique(x[2:5])[0], np.float32([2, 3, 4]))
    runtime.release_workspaces()


@pytest.mark.gpu
def test_a_profiler_sees_one_8_byte_copy_per_call_and_none_when_bounded(tmp_path):
    torch = pytest.importorskip("torch", reason="torch.profiler is the witness")
    x = to_device(unique_case(16384, 9000)[1][0])
    long = to_device(unique_case(2**20, 9000)[1][0])
    nms_inputs = [to_device(value) for value in nms_case(256)[1]]

    def calls():
        for size in (None, 50):
            runtime.unique(x, size=size)
            runtime.non_max_suppression(*nms_inputs, size=size)
        runtime.unique(long)
        cupy.cuda.Device().synchronize()

    calls()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        calls()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    work = sorted((event for event in events if event.get("cat") in ("kernel", "gpu_memcpy")), key=lambda e: e["ts"])
    seen = [e["name"] if e["cat"] == "kernel" else (e["name"].split()[1], e["args"]["bytes"]) for e in work]
    assert seen == [
        *("unique_prepare", ("DtoH", 8), "unique_materialize", "nms_prepare", ("DtoH", 8), "nms_materialize"),
        *("unique_prepare", "unique_materialize", "nms_prepare", "nms_materialize"),
        *("unique_prepare", ("DtoH", 8), "unique_bin", "unique_materialize"),
    ]
    assert not {"cudaMalloc", "cudaFree"} & {event.get("name") for event in events}
