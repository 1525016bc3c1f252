"""ONNX NonZero on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.counters import totals
from runtime.kernel import SizedKernel, TensorSpec
from runtime.outputs import KernelSizedOutput
from runtime.signatures import INT64, require_real_dtype


class NonZero(SizedKernel):
    """Output: the coordinates of the non-zero elements in C order, as int64 `[rank, count]`."""

    output_dtypes = (INT64,)

    def __init__(self, x: TensorSpec) -> None:
        require_real_dtype("NonZero", x)

    def compute(self, inputs: Sequence[NDArray[Any]]) -> list[KernelSizedOutput | None]:
        totals().algorithm_passes += 1
        return [KernelSizedOutput.owning(np.argwhere(inputs[0]).T)]
