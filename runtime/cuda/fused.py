"""Launches the kernels of fused.cu. All arrays are C-contiguous, of one float dtype, and not empty."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from runtime.cuda.launch import CudaFunction, load_function

_WARP = 32
_MAX_THREADS = 1024
_ELEMENTS_PER_THREAD = 4
_MAX_BLOCKS = 1 << 16


class FusedKernels:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        defines = (f"BYTES={dtype.itemsize}",)
        self._softmax: CudaFunction = load_function("fused.cu", "softmax", defines)
        self._layer_norm: CudaFunction = load_function("fused.cu", "layer_norm", defines)
        self._gelu: CudaFunction = load_function("fused.cu", "gelu", defines)

    def softmax(self, x: cupy.ndarray, out: cupy.ndarray, width: int) -> None:
        rows = x.size // width
        self._softmax.launch(min(rows, _MAX_BLOCKS), _threads_for(width), (x, out, rows, width))

    def layer_norm(
        self, x: cupy.ndarray, scale: cupy.ndarray, bias: cupy.ndarray | None, out: cupy.ndarray, epsilon: float
    ) -> None:
        rows, width = x.size // scale.size, scale.size
        self._layer_norm.launch(
            min(rows, _MAX_BLOCKS), _threads_for(width), (x, scale, bias, out, rows, width, epsilon)
        )

    def gelu(self, x: cupy.ndarray, out: cupy.ndarray) -> None:
        threads = _threads_for(min(x.size, _MAX_THREADS))
        self._gelu.launch(min(-(-x.size // threads), _MAX_BLOCKS), threads, (x, out, x.size))


def _threads_for(width: int) -> int:
    return min(_WARP * -(-width // (_WARP * _ELEMENTS_PER_THREAD)), _MAX_THREADS // 2)
