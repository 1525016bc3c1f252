"""Takes other libraries' tensors and streams as CuPy's, without a copy. Needs CuPy only for device tensors."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from runtime.errors import UnsupportedSignature

if TYPE_CHECKING:
    import cupy

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13
_TORCH_DTYPES = {f"torch.{np.dtype(code).name}": np.dtype(code) for code in "?bhiqBHIQefd"}


def cuda_device_of(value: Any) -> int | None:
    """The index of the GPU that holds `value`, or `None` for host data."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    if _is_torch(value):  # Its DLPack methods are slow enough to show in a small call.
        return int(value.get_device()) if value.is_cuda else None
    kind, index = value.__dlpack_device__()
    return int(index) if kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) else None


def as_cupy(tensor: Any) -> cupy.ndarray:
    """A view of a device tensor that is ready to use on CuPy's current stream."""
    import cupy

    if isinstance(tensor, cupy.ndarray):
        return tensor
    return cupy.from_dlpack(tensor.detach() if _is_torch(tensor) and tensor.requires_grad else tensor)


def borrow(tensor: Any) -> cupy.ndarray:
    """As `as_cupy`, once CuPy's current stream is the one that the caller chose for `tensor`."""
    import cupy

    if isinstance(tensor, cupy.ndarray):
        return tensor
    if not _is_torch(tensor):
        return cupy.from_dlpack(tensor)
    dtype = _TORCH_DTYPES.get(str(tensor.dtype))
    if dtype is None:
        raise UnsupportedSignature(f"tensors must hold bool, integers or float16/32/64, not {tensor.dtype}")
    if tensor.is_neg():
        tensor = tensor.resolve_neg()
    storage = tensor.untyped_storage()
    memory = cupy.cuda.UnownedMemory(storage.data_ptr(), storage.nbytes(), tensor, tensor.get_device())
    pointer = cupy.cuda.MemoryPointer(memory, tensor.storage_offset() * dtype.itemsize)
    strides = None if tensor.is_contiguous() else [stride * dtype.itemsize for stride in tensor.stride()]
    return cupy.ndarray(tuple(tensor.shape), dtype, pointer, strides)


def stream_for(tensor: Any, stream: Any = None) -> cupy.cuda.Stream:
    """`stream` as a CuPy stream. The default is the current stream of the library that `tensor` belongs to.

    `stream` may be CuPy's, anything with `__cuda_stream__` or `cuda_stream`, or a raw handle. Call this with the
    tensor's device current.
    """
    import cupy

    if stream is None:
        if not _is_torch(tensor):
            return cupy.cuda.get_current_stream()
        stream = sys.modules["torch"].cuda.current_stream(tensor.get_device())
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


def _is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
