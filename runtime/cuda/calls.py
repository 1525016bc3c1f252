"""The device side of `runtime.api`: picks the device, the stream, a warmed kernel and its workspace."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from runtime import device
from runtime.cuda.bounded_call import Plan
from runtime.cuda.graph_memory import allocate_beside_capture, beside_capture
from runtime.cuda.nms import BoundedNonMaxSuppression, NonMaxSuppression
from runtime.cuda.unique import BoundedUnique, Unique
from runtime.errors import CaptureRejected
from runtime.executor import run_kernel
from runtime.interop import borrow, locate
from runtime.kernel import Kernel, TensorSpec
from runtime.streams import Call
from runtime.workspace import stream_workspace

#: A shape and a dtype. A plain tuple is several times quicker to make than a `TensorSpec`.
Signature = tuple[tuple[int, ...], np.dtype[Any]]
Build = Callable[..., Kernel]
CACHED_KERNELS = 1024
_READY = (cupy.ndarray, np.ndarray, type(None))

#: Plans made for bounded calls inside a caller's capture. Nothing says when that graph dies, so they never do.
_recorded: list[Plan] = []


def build_unique(
    inputs: Sequence[Any], axis: int | None, in_order: bool, wanted: Sequence[bool], size: int | None, *fill: Any
) -> Kernel:
    if size is None:
        return Unique(inputs[0], axis, in_order, wanted)
    return BoundedUnique(inputs[0], size, axis, in_order, wanted, fill[0])


def build_nms(inputs: Sequence[TensorSpec | None], center_point_box: int, size: int | None) -> Kernel:
    if size is None:
        return NonMaxSuppression(inputs, center_point_box)
    return BoundedNonMaxSuppression(inputs, size, center_point_box)


def run(
    build: Build, options: tuple[Any, ...], device_id: int, tensors: list[Any], scalars: list[Any], stream: Any
) -> Sequence[Any]:
    """Run the kernel that `build(specs, *options)` makes."""
    with Call(device_id, tensors + scalars, stream) as call:
        inputs, signatures = _borrow_all(tensors, scalars)
        if call.is_capturing:
            return _record(build, options, device_id, signatures, inputs, len(tensors))
        kernel = _warmed(build, device_id, signatures, *options)
        return run_kernel(kernel, inputs, stream_workspace(device_id, call.stream.ptr))


def unique(
    x: Any, device_id: int, axis: int | None, in_order: bool, wanted: tuple[bool, ...], stream: Any
) -> tuple[Any, ...]:
    """`run` for Unique's unbounded form, whose small calls take less time on the GPU than `run` takes in Python."""
    with Call(device_id, (x,), stream) as call:
        tensor = x if isinstance(x, cupy.ndarray) else locate(x)
        signatures = ((tensor.shape, tensor.dtype),)
        if call.is_capturing:
            _require_recordable(build_unique(_specs(signatures), axis, in_order, wanted, None))
        kernel = _warmed(build_unique, device_id, signatures, axis, in_order, wanted, None)
        assert isinstance(kernel, Unique)
        results = kernel.run(tensor, stream_workspace(device_id, call.stream.ptr).reserve(kernel.workspace_bytes))
        if kernel.reads_input_once:
            call.let_go_of_inputs()
        return results


def plan(
    build: Build, options: tuple[Any, ...], device_id: int, tensors: list[Any], scalars: list[Any], stream: Any
) -> Plan:
    """Make a plan and run it once, so that nothing is left to load when it is recorded."""
    with Call(device_id, tensors + scalars, stream) as call:
        if call.is_capturing:
            raise CaptureRejected("make the plan before the capture begins, and call only its run() inside")
        inputs, signatures = _borrow_all(tensors, scalars)
        made = Plan(_warmed(build, device_id, signatures, *options), device_id, inputs[: len(tensors)], scalars)
        made.launch(inputs)
        device.wait()  # The next run may be on another stream.
        return made


def _record(
    build: Build,
    options: tuple[Any, ...],
    device_id: int,
    signatures: tuple[Signature | None, ...],
    inputs: list[Any],
    tensor_count: int,
) -> Sequence[Any]:
    _require_recordable(build(_specs(signatures), *options))
    with beside_capture(), cupy.cuda.using_allocator(allocate_beside_capture):
        kernel = _warmed(build, device_id, signatures, *options)
        made = Plan(kernel, device_id, inputs[:tensor_count], inputs[tensor_count:])
        _recorded.append(made)
        return made.launch(inputs)


def _require_recordable(kernel: Kernel) -> None:
    support = kernel.capture_support()
    if not support.is_supported:
        raise CaptureRejected(
            f"the stream is capturing, and {support.reason}. Nothing was launched. Use the bounded form: pass size=, "
            "or make a plan with plan_unique or plan_non_max_suppression and call its run() in the capture."
        )


def _borrow_all(tensors: list[Any], scalars: list[Any]) -> tuple[list[Any], tuple[Signature | None, ...]]:
    inputs: list[Any] = []
    signatures: list[Signature | None] = []
    for tensor in tensors:
        tensor = tensor if isinstance(tensor, cupy.ndarray) else locate(tensor)
        inputs.append(tensor)
        signatures.append((tensor.shape, tensor.dtype))
    for scalar in scalars:
        scalar = scalar if isinstance(scalar, _READY) else borrow(scalar)
        inputs.append(scalar)
        signatures.append(None if scalar is None else (scalar.shape, scalar.dtype))
    return inputs, tuple(signatures)


def _specs(signatures: Sequence[Signature | None]) -> list[TensorSpec | None]:
    return [None if signature is None else TensorSpec(*signature) for signature in signatures]


@functools.lru_cache(CACHED_KERNELS, typed=True)
def _warmed(build: Build, device_id: int, signatures: tuple[Signature | None, ...], *options: Any) -> Kernel:
    kernel = build(_specs(signatures), *options)
    kernel.warm_up()
    return kernel
