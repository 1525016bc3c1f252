"""The error function, which NumPy lacks."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.ops.arrays import Array

_KNOTS_PER_UNIT = 128
#: From here on erf is 1 to double precision.
_LIMIT = 6


def erf(x: Array) -> Array:
    """`x` is float32 or float64."""
    if isinstance(x, (np.ndarray, np.generic)):
        return _erf_on_host(np.asarray(x))
    from cupyx.scipy import special

    return special.erf(x)


def _erf_on_host(x: NDArray[Any]) -> NDArray[Any]:
    """A Taylor series around the nearest knot, which is at most 1/256 away."""
    magnitude = np.minimum(np.abs(x), _LIMIT)
    knot = np.rint(np.fmin(magnitude, _LIMIT) * _KNOTS_PER_UNIT)  # fmin gives NaN a valid knot.
    offset = magnitude - knot / _KNOTS_PER_UNIT
    index = knot.astype(np.intp)
    coefficients = _taylor_coefficients(x.dtype)
    result = coefficients[-1].take(index)
    for row in coefficients[-2::-1]:
        result *= offset
        result += row.take(index)
    signed: NDArray[Any] = np.copysign(result, x)
    return signed


@functools.cache
def _taylor_coefficients(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Row n holds the nth derivative at each knot, over n!."""
    knots = np.arange(_LIMIT * _KNOTS_PER_UNIT + 1) / _KNOTS_PER_UNIT
    derivatives = [np.array([math.erf(knot) for knot in knots]), 2 / math.sqrt(math.pi) * np.exp(-knots * knots)]
    for n in range(6 if dtype == np.float64 else 2):
        derivatives.append(-2 * knots * derivatives[-1] - 2 * n * derivatives[-2])
    return np.array([derivative / math.factorial(n) for n, derivative in enumerate(derivatives)], dtype)
