"""Device memory that a CUDA graph may point to. CuPy's own pool ignores capture, and would hand it out again."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cupy


class _GraphPool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """Frees its blocks when it is dropped. A pool of CuPy 14 would leak them."""

    def __init__(self) -> None:
        super().__init__(allocate_beside_capture)
        self._device_id: int = cupy.cuda.runtime.getDevice()

    def __del__(self) -> None:
        if not sys.is_finalizing():
            with cupy.cuda.Device(self._device_id), beside_capture():
                self.free_all_blocks()


def graph_memory_pool() -> cupy.cuda.MemoryPool:
    """A new pool. It can grow during a capture: one that has seen a run may split its blocks differently the next."""
    return _GraphPool()


def allocate_beside_capture(nbytes: int) -> cupy.cuda.MemoryPointer:
    with beside_capture():
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(nbytes), 0)


@contextmanager
def beside_capture() -> Iterator[None]:
    """Let this thread allocate and load modules without invalidating a capture, whatever that capture's mode."""
    mode = ctypes.c_int(cupy.cuda.runtime.streamCaptureModeRelaxed)
    _exchange_capture_mode(mode)
    try:
        yield
    finally:
        _exchange_capture_mode(mode)


def _exchange_capture_mode(mode: ctypes.c_int) -> None:
    cupy.cuda.driver.check_status(_driver().cuThreadExchangeStreamCaptureMode(ctypes.byref(mode)))


@functools.cache
def _driver() -> ctypes.CDLL:
    # CuPy does not bind this call.
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
