"""Takes other libraries' tensors and streams as CuPy's, without a copy. Needs CuPy only for device tensors."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import cupy

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13


def cuda_device_of(value: Any) -> int | None:
    """The index of the GPU that holds `value`, or `None` for host data."""
    # The DLPack methods of CuPy and PyTorch are slow enough to show in a small call.
    loaded = sys.modules.get("cupy")
    if loaded is not None and isinstance(value, loaded.ndarray):
        return int(value.data.device_id)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    if _is_torch(value):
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
    # A bare capsule skips the protocol's exchange of streams.
    return cupy.from_dlpack(sys.modules["torch"].to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor))


def stream_for(tensor: Any, stream: Any = None) -> cupy.cuda.Stream:
    """`stream` as a CuPy stream. The default is the current stream of the library that `tensor` belongs to.

    `stream` may be CuPy's, anything with `__cuda_stream__` or `cuda_stream`, or a raw handle. Call this with the
    tensor's device current.
    """
    import cupy

    if stream is None:
        current = cupy.cuda.get_current_stream()
        if isinstance(tensor, cupy.ndarray) or not _is_torch(tensor):
            return current
        # What Triton and Inductor call. `torch.cuda.current_stream` takes twenty times as long.
        stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(tensor.get_device())
        if stream == current.ptr:
            return current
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
