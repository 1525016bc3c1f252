"""Device memory that a CUDA graph may point to. CuPy's own pool ignores capture, and would hand it out again."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cupy


def graph_memory_pool() -> cupy.cuda.MemoryPool:
    """A new pool. It can grow during a capture: one that has seen a run may split its blocks differently the next."""
    return cupy.cuda.MemoryPool(allocate_beside_capture)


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
