"""Kernel-sized outputs: the checks, and the order of the executor's steps."""

import numpy as np
import pytest

import runtime
from runtime import Kernel, KernelSizedOutput, OutputError, SizedKernel, UnsupportedSignature, executor
from runtime.counters import counting
from runtime.executor import run_kernel
from runtime.kernel import TensorSpec
from runtime.outputs import check_outputs
from tests.runtime.inputs import to_device
from tests.runtime.oracle import assert_matches

INT64, FLOAT32 = np.dtype(np.int64), np.dtype(np.float32)
THREE = np.arange(3)


class Returning(SizedKernel):
    def __init__(self, outputs, dtypes=(INT64,)):
        self.outputs = outputs
        self.output_dtypes = dtypes
        self.runs = 0

    def compute(self, inputs):
        self.runs += 1
        return self.outputs


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([], "0 output slots, expected 1"),
        ([KernelSizedOutput.owning(THREE)] * 2, "2 output slots, expected 1"),
        ([None], "requested but is missing"),
        ([KernelSizedOutput.owning(THREE.astype(FLOAT32))], "dtype float32, expected int64"),
        ([KernelSizedOutput((3,), INT64, THREE.astype(np.float64))], "its data has dtype float64"),
        ([KernelSizedOutput((-1,), INT64, b"")], "extent -1"),
        ([KernelSizedOutput((1.0,), INT64, bytes(8))], "extent 1.0"),
        ([KernelSizedOutput((2**63, 0), INT64, b"")], "not a non-negative int64"),
        ([KernelSizedOutput((2**32, 2**32), INT64, b"")], "element count .* overflows"),
        ([KernelSizedOutput((np.int64(2**32), np.int64(2**32)), INT64, b"")], "element count .* overflows"),
        ([KernelSizedOutput((2**61,), INT64, b"")], "byte length .* overflows"),
        ([KernelSizedOutput((3,), INT64, bytes(23))], "holds 23 bytes.* needs 24"),
        ([KernelSizedOutput((2,), INT64, THREE)], "holds 24 bytes.* needs 16"),
        ([KernelSizedOutput((2**40,), INT64, THREE)], "holds 24 bytes"),
        ([KernelSizedOutput((3,), INT64)], "must carry host data"),
    ],
)
def test_a_bad_output_is_refused(outputs, message):
    with pytest.raises(OutputError, match=message):
        run_kernel(Returning(outputs), [])


def test_an_omitted_slot_must_stay_empty():
    with pytest.raises(OutputError, match="output 0 was omitted"):
        run_kernel(Returning([KernelSizedOutput.owning(THREE)], [None]), [])


def test_a_device_output_carries_no_host_data():
    with pytest.raises(OutputError, match="DeviceWorkspace"):
        check_outputs([KernelSizedOutput.owning(THREE)], [INT64], with_data=False)


def test_every_slot_is_checked_before_the_first_is_copied():
    kernel = Returning([KernelSizedOutput.owning(THREE), KernelSizedOutput((4,), INT64, THREE)], [INT64, INT64])
    with counting() as spent, pytest.raises(OutputError, match="output 1"):
        run_kernel(kernel, [])
    assert spent.host_bytes_copied == 0


def test_host_owned_outputs_are_positional_and_copied_once():
    outputs = [
        None,
        KernelSizedOutput((1, 3), INT64, THREE.tobytes()),
        KernelSizedOutput((), INT64, THREE[1:2]),
        KernelSizedOutput((0, 5), FLOAT32, b""),
    ]
    kernel = Returning(outputs, [None, INT64, INT64, FLOAT32])
    with counting() as spent:
        results = run_kernel(kernel, [THREE, None])
    assert_matches(results, [None, THREE[None], np.array(1), np.empty((0, 5), FLOAT32)])
    assert (kernel.runs, spent.host_bytes_owned, spent.host_bytes_copied) == (1, 32, 32)
    assert not np.shares_memory(results[2], THREE)


@pytest.mark.parametrize(("outputs", "nbytes"), [(runtime.api.UNIQUE_OUTPUTS, 128), (["values"], 16), (["counts"], 32)])
def test_unique_owns_and_copies_just_what_was_asked_for(outputs, nbytes):
    with counting() as spent:
        runtime.unique(np.array([2, 1, 1, 3, 4, 3], FLOAT32), sorted=False, outputs=outputs)
    assert (spent.algorithm_passes, spent.host_bytes_owned, spent.host_bytes_copied) == (1, nbytes, nbytes)


def test_nms_owns_and_copies_its_rows():
    boxes = np.array([[[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]]], FLOAT32)
    with counting() as spent:
        runtime.non_max_suppression(boxes, np.ones((1, 1, 3), FLOAT32), 5, 0.5)
    assert (spent.algorithm_passes, spent.host_bytes_owned, spent.host_bytes_copied) == (1, 48, 48)


@pytest.mark.gpu
def test_a_host_owned_kernel_refuses_device_input_before_it_runs():
    kernel = Returning([KernelSizedOutput.owning(THREE)])
    with counting() as spent, pytest.raises(UnsupportedSignature, match=r"input 1 .* use a DeviceWorkspace kernel"):
        run_kernel(kernel, [THREE, to_device(THREE)])
    assert (kernel.runs, spent.d2h_copies) == (0, 0)


def test_a_host_owned_kernel_converts_no_foreign_tensor():
    class Foreign:
        def __array__(self, dtype=None, copy=None):
            pytest.fail("the tensor was converted")

    kernel = Returning([KernelSizedOutput.owning(THREE)])
    with pytest.raises(UnsupportedSignature, match="never copied implicitly"):
        run_kernel(kernel, [Foreign()])
    assert kernel.runs == 0


def test_other_kernels_go_infer_allocate_execute(monkeypatch):
    steps = []

    class Doubling(Kernel):
        def infer_outputs(self, inputs):
            steps.append("infer")
            return [None, TensorSpec(inputs[0].shape, INT64)]

        def execute(self, inputs, outputs, workspace):
            steps.append("execute")
            np.multiply(inputs[0], 2, out=outputs[1])

    def allocate(specs, on_device, original=executor.allocate_outputs):
        steps.append("allocate")
        return original(specs, on_device=on_device)

    monkeypatch.setattr(executor, "allocate_outputs", allocate)
    assert_matches(run_kernel(Doubling(), [THREE]), [None, THREE * 2])
    assert steps == ["infer", "allocate", "execute"]
