"""The structs that the CUDA sources take by value."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

# As in keys.cuh.
MAX_VIEW_RANK = 32
KINDS = {"b": 0, "u": 0, "i": 1, "f": 2}


def struct_of(words: Sequence[int]) -> NDArray[Any]:
    """A struct whose fields are all `i64`."""
    return np.array(words, np.int64).view(np.dtype([("words", np.int64, (len(words),))]))


CONTIGUOUS = struct_of([0] * (1 + 2 * MAX_VIEW_RANK))


def view_of(x: cupy.ndarray, outermost: int = 0) -> NDArray[Any]:
    """The `View` that reads `x` in C order, as if the axis `outermost` had been moved to the front."""
    if outermost == 0 and x.flags.c_contiguous:
        return CONTIGUOUS
    return _strided_view(x.shape, x.strides, outermost)


@functools.lru_cache(256)
def _strided_view(shape: tuple[int, ...], strides: tuple[int, ...], outermost: int) -> NDArray[Any]:
    innermost_first = [*(axis for axis in reversed(range(len(shape))) if axis != outermost), outermost]
    axes = [axis for axis in innermost_first if shape[axis] > 1] if 0 not in shape else []
    unused = [0] * (MAX_VIEW_RANK - len(axes))
    return struct_of([len(axes), *(shape[axis] for axis in axes), *unused, *(strides[axis] for axis in axes), *unused])
