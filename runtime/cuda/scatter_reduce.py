"""`ufunc.at` for the scatters' reductions, which CuPy has for only some ufuncs and dtypes."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from runtime.cuda.launch import CudaFunction, load_function

_THREADS = 256
_MAX_BLOCKS = 1 << 16
#: As in scatter_reduce.cu.
_REDUCTIONS = ("add", "mul", "max", "min")
_VALUES = {"float64": "double", "int64": "i64", "uint64": "u64"}


class ScatterReduce:
    def __init__(self, dtype: np.dtype[Any], reduction: str) -> None:
        defines = (f"VALUE={_VALUES[dtype.name]}",)
        self._function: CudaFunction = load_function("scatter_reduce.cu", "scatter_reduce", defines)
        self._reduction = _REDUCTIONS.index(reduction)

    def apply(self, rows: cupy.ndarray, positions: cupy.ndarray, updates: cupy.ndarray) -> None:
        """All are C-contiguous and not empty. `updates` has a row for each position."""
        arguments = (rows, positions, updates, updates.size, rows.shape[1], self._reduction)
        self._function.launch(min(-(-updates.size // _THREADS), _MAX_BLOCKS), _THREADS, arguments)
