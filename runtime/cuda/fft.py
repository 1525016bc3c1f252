"""cuFFT plans that their kernels own: CuPy's cache may evict a plan that a graph still uses."""

from __future__ import annotations

import cupy
from cupy.cuda import cufft


class DeviceTransform:
    """Unscaled double-precision transforms of `batch` rows of `length` points."""

    def __init__(self, length: int, batch: int, inverse: bool, onesided: bool) -> None:
        kind = cufft.CUFFT_Z2Z if not onesided else cufft.CUFFT_Z2D if inverse else cufft.CUFFT_D2Z
        self._plan = cufft.Plan1d(length, kind, batch)
        self._direction = cufft.CUFFT_INVERSE if inverse else cufft.CUFFT_FORWARD
        self._points = length // 2 + 1 if kind == cufft.CUFFT_D2Z else length
        self._dtype = cupy.float64 if kind == cufft.CUFFT_Z2D else cupy.complex128

    def apply(self, rows: cupy.ndarray) -> cupy.ndarray:
        """Transform the last axis of a C-contiguous array, which may be overwritten."""
        out = cupy.empty((*rows.shape[:-1], self._points), self._dtype)
        self._plan.fft(rows, out, self._direction)
        return out
