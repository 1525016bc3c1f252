"""Checks indices on the device, where CuPy's `take` would wrap a bad one."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from runtime.cuda.launch import CudaFunction, load_function

_THREADS = 256
_MAX_BLOCKS = 1 << 16
#: As in check_indices.cu. No array has more axes.
_MAX_RANK = 64
_EXTENTS = np.dtype([("words", np.int64, (1 + _MAX_RANK,))])


class IndexCheck:
    """Reports a bad index by leaving `code` in `flag`, three int64 on the device, so that it never waits."""

    def __init__(self, dtype: np.dtype[Any], extents: tuple[int, ...], flag: cupy.ndarray, code: int) -> None:
        defines = ("INDEX=int" if dtype == np.int32 else "INDEX=i64",)
        self._function: CudaFunction = load_function("check_indices.cu", "check_indices", defines)
        self._extents = np.array([len(extents), *extents, *[0] * (_MAX_RANK - len(extents))], np.int64).view(_EXTENTS)
        self._flag = flag
        self._code = code

    def positions(self, tuples: cupy.ndarray) -> cupy.ndarray:
        """The flat position of each of the C-contiguous `[batch, n, len(extents)]` index tuples."""
        batch, per_batch, _ = tuples.shape
        positions = cupy.empty(batch * per_batch, cupy.int64)
        arguments = (tuples, positions, positions.size, per_batch, self._extents, self._flag, self._code)
        self._function.launch(min(-(-positions.size // _THREADS), _MAX_BLOCKS), _THREADS, arguments)
        return positions
