"""Checks indices on the device, where CuPy's `take` would wrap a bad one."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from runtime.cuda.launch import load_function

_THREADS = 256
_MAX_BLOCKS = 1 << 16


class IndexCheck:
    """Reports a bad index by leaving `code` in `flag`, three int64 on the device, so that it never waits."""

    def __init__(self, dtype: np.dtype[Any], flag: cupy.ndarray, code: int) -> None:
        self._function = load_function("check_indices.cu", f"check_{dtype.name}")
        self._flag = flag
        self._code = code

    def positions(self, indices: cupy.ndarray, extent: int) -> cupy.ndarray:
        """`indices`, of which there is at least one, as int64 in `range(extent)`."""
        positions = cupy.empty(indices.shape, cupy.int64)
        arguments = (cupy.ascontiguousarray(indices), positions, indices.size, extent, self._flag, self._code)
        self._function.launch(min(-(-indices.size // _THREADS), _MAX_BLOCKS), _THREADS, arguments)
        return positions
