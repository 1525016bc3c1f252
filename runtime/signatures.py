"""What Unique, NonMaxSuppression and NonZero accept and return, on either device."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.errors import UnsupportedSignature
from runtime.kernel import TensorSpec
from runtime.outputs import KernelSizedOutput

INT64 = np.dtype(np.int64)
COUNT = TensorSpec((), INT64)
ALL_FOUR = (True, True, True, True)
#: What the bounded forms put in index outputs past the count.
NO_INDEX = -1
#: Positions are 32 bits wide inside the CUDA kernels, and in the sort keys of the CPU's NMS.
MAX_ELEMENTS = 2**31 - 1


def require_real_dtype(operator_name: str, x: TensorSpec) -> None:
    if x.dtype.kind not in "biuf" or x.dtype.itemsize > 8 or not x.dtype.isnative:
        raise UnsupportedSignature(
            f"{operator_name} takes bool, integers or float16/32/64 in native byte order, not {x.dtype}"
        )


def require_indexable(what: str, elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise UnsupportedSignature(f"{what} has {elements:,} elements, past the limit of {MAX_ELEMENTS:,}: split it")


def checked_size(size: int) -> int:
    size = operator.index(size)
    if not 0 <= size <= MAX_ELEMENTS:
        raise UnsupportedSignature(f"size must be between 0 and {MAX_ELEMENTS:,}, not {size:,}")
    return size


class UniqueSignature:
    """Unique compares `length` items of `width` elements each: single elements, or the slices along `axis`."""

    def __init__(self, x: TensorSpec, axis: int | None, wanted: Sequence[bool]) -> None:
        require_real_dtype("Unique", x)
        if len(wanted) != len(ALL_FOUR):
            raise UnsupportedSignature(f"Unique has 4 output slots, not {len(wanted)}")
        rank = len(x.shape)
        if axis is not None and not -rank <= operator.index(axis) < rank:
            raise UnsupportedSignature(f"Unique's axis {axis} is out of range for an input of rank {rank}")
        self.dtype = x.dtype
        self.axis = None if axis is None else operator.index(axis) % rank
        self.before = () if self.axis is None else x.shape[: self.axis]
        self.after = () if self.axis is None else x.shape[self.axis + 1 :]
        self.length = x.size if self.axis is None else x.shape[self.axis]
        self.width = math.prod(self.before + self.after)
        self.inner = math.prod(self.after)
        self.wanted = tuple(bool(flag) for flag in wanted)
        self._inverse = KernelSizedOutput((self.length,), INT64) if self.wanted[2] else None
        self.output_dtypes = [None if output is None else output.dtype for output in self.describe(0)]

    def describe(self, groups: int) -> list[KernelSizedOutput | None]:
        values, indices, _, counts = self.wanted
        per_group = KernelSizedOutput((groups,), INT64)
        return [
            KernelSizedOutput((*self.before, groups, *self.after), self.dtype) if values else None,
            per_group if indices else None,
            self._inverse,
            per_group if counts else None,
        ]

    def bounded_specs(self, size: int) -> list[TensorSpec | None]:
        outputs = self.describe(checked_size(size))
        return [*(None if output is None else TensorSpec(output.shape, output.dtype) for output in outputs), COUNT]

    def fill(self, fill_value: float) -> NDArray[Any]:
        """`fill_value` in the input's dtype. Floats may round, integers must fit."""
        if self.dtype.kind == "f":
            return np.array(fill_value, self.dtype)
        low, high = (0, 1) if self.dtype.kind == "b" else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        if not low <= fill_value <= high or fill_value != math.floor(fill_value):
            raise UnsupportedSignature(f"fill_value {fill_value!r} cannot be represented as {self.dtype}")
        return np.array(fill_value, self.dtype)


class NmsSignature:
    """Inputs are boxes, scores, then up to three optional scalars."""

    _SCALARS = (("max_output_boxes_per_class", "i"), ("iou_threshold", "f"), ("score_threshold", "f"))

    def __init__(self, inputs: Sequence[TensorSpec | None], center_point_box: int) -> None:
        if not 2 <= len(inputs) <= 5:
            raise UnsupportedSignature(f"NonMaxSuppression takes 2 to 5 inputs, not {len(inputs)}")
        boxes, scores = inputs[:2]
        if boxes is None or scores is None:
            raise UnsupportedSignature("NonMaxSuppression needs both boxes and scores")
        for name, spec in (("boxes", boxes), ("scores", scores)):
            if spec.dtype != np.float32:
                raise UnsupportedSignature(f"NonMaxSuppression's {name} must be float32, not {spec.dtype}")
        if len(boxes.shape) != 3 or boxes.shape[2] != 4:
            raise UnsupportedSignature(f"boxes must have shape [batch, n, 4], not {list(boxes.shape)}")
        if len(scores.shape) != 3 or scores.shape[::2] != boxes.shape[:2]:
            raise UnsupportedSignature(
                f"scores must have shape [batch, classes, n] = [{boxes.shape[0]}, classes, {boxes.shape[1]}] to match "
                f"boxes, not {list(scores.shape)}"
            )
        for (name, kind), scalar in zip(self._SCALARS, inputs[2:], strict=False):
            if scalar is None:
                continue
            if scalar.size != 1:
                raise UnsupportedSignature(f"{name} must hold one value, not shape {list(scalar.shape)}")
            if scalar.dtype not in (np.dtype(f"{kind}4"), np.dtype(f"{kind}8")):
                allowed = "int32 or int64" if kind == "i" else "float32 or float64"
                raise UnsupportedSignature(f"{name} must be {allowed}, not {scalar.dtype}")
        if center_point_box not in (0, 1):
            raise UnsupportedSignature(f"center_point_box must be 0 or 1, not {center_point_box!r}")
        require_indexable("scores", scores.size)
        require_indexable("boxes", boxes.size)
        self.batches, self.classes, self.boxes = scores.shape
        self.scores = scores.size
        self.center_point_box = bool(center_point_box)

    @staticmethod
    def bounded_specs(size: int) -> list[TensorSpec | None]:
        return [TensorSpec((checked_size(size), 3), INT64), COUNT]


def nms_scalars(inputs: Sequence[Any]) -> tuple[Any, Any, Any]:
    """The three optional inputs, with `None` for those that are left off."""
    limit, iou_threshold, score_threshold = (*inputs[2:], None, None, None)[:3]
    return limit, iou_threshold, score_threshold


def host_limit(limit: NDArray[np.integer] | None) -> int:
    return 0 if limit is None else max(int(limit.item()), 0)


def host_iou_threshold(threshold: NDArray[np.floating] | None) -> float:
    value = 0.0 if threshold is None else float(threshold.item())
    if not 0 <= value <= 1:
        raise ValueError(f"iou_threshold must be between 0 and 1, not {value}")
    return value
