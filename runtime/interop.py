"""Takes other libraries' tensors and streams as CuPy's, without a copy. Needs CuPy only for device tensors."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import cupy

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13


def cuda_device_of(value: Any) -> int | None:
    """The index of the GPU that holds `value`, or `None` for host data."""
    # The DLPack methods of CuPy and PyTorch are slow enough to show in a small call.
    if isinstance(value, _loaded("cupy", "ndarray") or ()):
        return int(value.data.device_id)
    if is_torch(value):
        return int(value.get_device()) if value.is_cuda else None
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    kind, index = value.__dlpack_device__()
    return int(index) if kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) else None


def borrow(tensor: Any) -> cupy.ndarray:
    """A device tensor as CuPy's, for use on the current stream. Belongs inside a `streams.Call` that has `tensor`."""
    import cupy

    if isinstance(tensor, cupy.ndarray):
        return tensor
    if not is_torch(tensor):
        return cupy.from_dlpack(tensor)
    # A bare capsule skips the protocol's exchange of streams, which PyTorch refuses for a per-thread default stream.
    to_dlpack = sys.modules["torch"].to_dlpack
    if tensor.is_neg():
        return cupy.negative(cupy.from_dlpack(to_dlpack(tensor._neg_view())))
    return cupy.from_dlpack(to_dlpack(tensor))


class Contiguous:
    """Where a C-contiguous device tensor is: all that the runtime's own CUDA sources need. It keeps nothing alive."""

    __slots__ = ("address", "dtype", "shape")

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.address, self.shape, self.dtype = address, shape, dtype


def locate(tensor: Any) -> cupy.ndarray | Contiguous:
    """As `borrow`, but spares a plain PyTorch tensor the trip through DLPack, which would show in a small call."""
    if type(tensor) is _loaded("torch", "Tensor") and tensor.is_contiguous() and not tensor.is_neg():
        dtype = _numpy_dtype(tensor.dtype)
        if dtype is not None:
            return Contiguous(tensor.data_ptr(), tuple(tensor.shape), dtype)
    return borrow(tensor)


@functools.cache
def _numpy_dtype(torch_dtype: object) -> np.dtype[Any] | None:
    return next((dtype for dtype in map(np.dtype, "?bBhHiIlLqQefd") if str(torch_dtype) == f"torch.{dtype}"), None)


def torch_stream(device_id: int) -> int | None:
    """The handle of PyTorch's current stream, or `None` if PyTorch has not used a GPU."""
    is_initialized = _loaded("torch.cuda", "is_initialized")
    if is_initialized is None or not is_initialized():
        return None
    # What Triton and Inductor call. `torch.cuda.current_stream` takes twenty times as long.
    handle: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(device_id)
    return handle


def as_stream(stream: Any) -> cupy.cuda.Stream:
    """`stream` may be CuPy's, anything with `__cuda_stream__` or `cuda_stream`, or a raw handle."""
    import cupy

    if isinstance(stream, (cupy.cuda.Stream, cupy.cuda.ExternalStream)):
        return stream
    if hasattr(stream, "cuda_stream"):
        stream = stream.cuda_stream
    if isinstance(stream, int):
        return cupy.cuda.Stream.from_external(_StreamHandle(stream)) if stream else cupy.cuda.Stream.null
    if hasattr(stream, "__cuda_stream__"):
        return cupy.cuda.Stream.from_external(stream)
    raise TypeError(f"stream must be a CUDA stream or its integer handle, not {type(stream).__name__}")


class _StreamHandle:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


def is_torch(value: Any) -> bool:
    return isinstance(value, _loaded("torch", "Tensor") or ())


def _loaded(module: str, name: str) -> Any:
    """`None` if the program has not imported the module, or another thread has only begun to."""
    return getattr(sys.modules.get(module), name, None)
