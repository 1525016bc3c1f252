"""Matrix products that a CUDA graph can capture.

CuPy refuses its own cuBLAS calls under capture, so this module holds a handle of its own. Integers, which cuBLAS
does not multiply, have a kernel in `integer_gemm.cu`.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from ctypes import c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from runtime.cuda.launch import CudaFunction, load_function

_WORKSPACE_BYTES = 4 << 20
_DEFAULT_ALGORITHM = -1
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
_THREADS = 256
_MAX_BLOCKS = 1 << 16


class _Precision(NamedTuple):
    """cuBLAS's codes for a dtype, and the scale factors in its compute type."""

    data_type: int
    compute_type: int
    one: ctypes.c_float | ctypes.c_double
    zero: ctypes.c_float | ctypes.c_double


_PRECISIONS = {
    "float16": _Precision(2, 68, ctypes.c_float(1), ctypes.c_float(0)),
    "float32": _Precision(0, 68, ctypes.c_float(1), ctypes.c_float(0)),
    "float64": _Precision(1, 70, ctypes.c_double(1), ctypes.c_double(0)),
}


class _Cublas:
    """One handle. Each product takes its workspace from the current pool, which under capture is the graph's own."""

    def __init__(self) -> None:
        library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        library.cublasSetStream_v2.argtypes = [c_void_p, c_void_p]
        library.cublasSetWorkspace_v2.argtypes = [c_void_p, c_void_p, c_size_t]
        head: list[Any] = [c_void_p, c_int, c_int, c_int64, c_int64, c_int64, c_void_p]
        matrix: list[Any] = [c_void_p, c_int, c_int64]
        stack: list[Any] = [*matrix, c_int64]
        library.cublasGemmEx_64.argtypes = [*head, *matrix, *matrix, c_void_p, *matrix, c_int, c_int]
        library.cublasGemmStridedBatchedEx_64.argtypes = [
            *head,
            *stack,
            *stack,
            c_void_p,
            *stack,
            c_int64,
            c_int,
            c_int,
        ]
        self._library: ctypes.CDLL = library
        self._lock = threading.Lock()
        self._handle = c_void_p()
        _check(library.cublasCreate_v2(ctypes.byref(self._handle)))
        _check(library.cublasSetMathMode(self._handle, _DISALLOW_REDUCED_PRECISION_REDUCTION))

    def multiply(
        self,
        precision: _Precision,
        a: cupy.ndarray,
        b: cupy.ndarray,
        out: cupy.ndarray,
        transpose_a: bool,
        transpose_b: bool,
    ) -> None:
        batch, rows, columns = out.shape
        depth = a.shape[1 if transpose_a else 2]
        # cuBLAS is column-major: it sees the transpose of each matrix, so the factors swap.
        head = (self._handle, transpose_b, transpose_a, columns, rows, depth, ctypes.byref(precision.one))
        first = (b.data.ptr, precision.data_type, b.shape[2])
        second = (a.data.ptr, precision.data_type, a.shape[2])
        result = (ctypes.byref(precision.zero), out.data.ptr, precision.data_type, columns)
        tail = (precision.compute_type, _DEFAULT_ALGORITHM)
        workspace = cupy.cuda.alloc(_WORKSPACE_BYTES)
        with self._lock:
            _check(self._library.cublasSetStream_v2(self._handle, cupy.cuda.get_current_stream().ptr))
            _check(self._library.cublasSetWorkspace_v2(self._handle, workspace.ptr, _WORKSPACE_BYTES))
            if batch == 1:
                _check(self._library.cublasGemmEx_64(*head, *first, *second, *result, *tail))
            else:
                stacks = (*first, _stride(b), *second, _stride(a), *result, _stride(out), batch)
                _check(self._library.cublasGemmStridedBatchedEx_64(*head, *stacks, *tail))


@functools.cache
def _cublas_for(device_id: int) -> _Cublas:
    return _Cublas()


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"cuBLAS failed with status {status}")


def _stride(stack: cupy.ndarray) -> int:
    """Elements from one matrix to the next. A stack of one serves the whole batch."""
    count, rows, columns = stack.shape
    return 0 if count == 1 else int(rows * columns)


class DeviceGemm:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._precision = _PRECISIONS.get(dtype.name)
        if self._precision is None:
            # Signed and unsigned products have the same bits.
            self._integer_gemm: CudaFunction = load_function("integer_gemm.cu", f"gemm_{8 * dtype.itemsize}")
        else:
            self._cublas: _Cublas = _cublas_for(cupy.cuda.runtime.getDevice())

    def multiply(
        self, a: cupy.ndarray, b: cupy.ndarray, out: cupy.ndarray, transpose_a: bool, transpose_b: bool
    ) -> None:
        """Each is a C-contiguous stack of matrices, and none is empty."""
        if self._precision is not None:
            self._cublas.multiply(self._precision, a, b, out, transpose_a, transpose_b)
            return
        _, rows, columns = out.shape
        depth = a.shape[1 if transpose_a else 2]
        a_strides = (1, rows) if transpose_a else (depth, 1)
        b_strides = (1, depth) if transpose_b else (columns, 1)
        arguments = (a, _stride(a), *a_strides, b, _stride(b), *b_strides, out, out.size, rows, columns, depth)
        self._integer_gemm.launch(min(-(-out.size // _THREADS), _MAX_BLOCKS), _THREADS, arguments)
