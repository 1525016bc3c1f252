"""Kernel-sized outputs, and the checks that they pass before anything is allocated for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.errors import OutputError

INT64_MAX = 2**63 - 1
_INTEGERS = (int, np.integer)


class KernelSizedOutput(NamedTuple):
    """One output of a `SizedKernel`.

    Under `HostOwned`, `data` holds the elements in C order. Under `DeviceWorkspace` it is `None`.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    data: NDArray[Any] | bytes | None = None

    @classmethod
    def owning(cls, array: NDArray[Any]) -> KernelSizedOutput:
        return cls(array.shape, array.dtype, array)


def check_outputs(
    outputs: Sequence[KernelSizedOutput | None], dtypes: Sequence[np.dtype[Any] | None], *, with_data: bool
) -> None:
    """Raise `OutputError` unless `outputs` fill exactly the slots that `dtypes` asks for, and can be allocated."""
    if len(outputs) != len(dtypes):
        raise OutputError(f"the kernel returned {len(outputs)} output slots, expected {len(dtypes)}")
    for slot, output in enumerate(outputs):
        dtype = dtypes[slot]
        if output is None:
            if dtype is not None:
                raise OutputError(f"output {slot} was requested but is missing")
            continue
        if dtype is None:
            raise OutputError(f"output {slot} was omitted but the kernel returned it")
        if output.dtype is not dtype and output.dtype != dtype:
            raise OutputError(f"output {slot} has dtype {output.dtype}, expected {dtype}")
        nbytes = _byte_length(slot, output.shape, dtype.itemsize)
        if with_data:
            _check_buffer(slot, output, nbytes)
        elif output.data is not None:
            raise OutputError(f"output {slot} carries host data, but the policy is DeviceWorkspace")


def _byte_length(slot: int, shape: tuple[int, ...], itemsize: int) -> int:
    # A short cut for plain vectors, because the GPU idles during these checks.
    if len(shape) == 1 and type(shape[0]) is int and 0 <= shape[0] * itemsize <= INT64_MAX:
        return shape[0] * itemsize
    # Zero extents are left out of the product, as NumPy does: the strides of an empty array must fit too.
    elements = 1
    for extent in shape:
        if not isinstance(extent, _INTEGERS) or not 0 <= extent <= INT64_MAX:
            raise OutputError(f"output {slot} has extent {extent!r}, which is not a non-negative int64")
        elements *= int(extent) or 1
    if elements > INT64_MAX:
        raise OutputError(f"the element count of output {slot}, shape {shape}, overflows int64")
    if elements * itemsize > INT64_MAX:
        raise OutputError(f"the byte length of output {slot}, shape {shape}, overflows int64")
    return 0 if 0 in shape else elements * itemsize


def _check_buffer(slot: int, output: KernelSizedOutput, nbytes: int) -> None:
    data = output.data
    if not isinstance(data, (np.ndarray, bytes)):
        raise OutputError(f"output {slot} must carry host data under the HostOwned policy, not {type(data).__name__}")
    if isinstance(data, np.ndarray) and data.dtype != output.dtype:
        raise OutputError(f"output {slot} has dtype {output.dtype}, but its data has dtype {data.dtype}")
    length = len(data) if isinstance(data, bytes) else data.nbytes
    if length != nbytes:
        raise OutputError(f"output {slot} holds {length} bytes, but shape {output.shape} needs {nbytes}")
