"""Unsigned integers that sort as the values they stand for. `cuda/keys.cuh` does the same on the device."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ordered_keys(values: NDArray[Any]) -> NDArray[np.unsignedinteger]:
    """Keys of the same width. Both zeros share one key, and all NaNs share the largest."""
    unsigned, signed = np.dtype(f"u{values.itemsize}"), np.dtype(f"i{values.itemsize}")
    sign = unsigned.type(1 << (8 * values.itemsize - 1))
    if values.dtype.kind in "bu":
        return values.view(unsigned)
    if values.dtype.kind == "i":
        return np.asarray(values.view(unsigned) ^ sign)
    # Sign and magnitude become an offset from the middle of the range, which is what merges the zeros.
    negative = (values.view(signed) >> (8 * values.itemsize - 1)).view(unsigned)
    keys: NDArray[np.unsignedinteger] = values.view(unsigned) ^ (negative | sign)
    keys -= negative
    keys[np.isnan(values)] = np.iinfo(unsigned).max
    return keys
