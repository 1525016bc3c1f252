"""GridSample and RoiAlign, which interpolate at places that are themselves data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from runtime.ops.arrays import Array, Shape, array_module, as_float, store, widened, working_dtype
from runtime.ops.base import Node, Operands, Operator, why_not_one_of
from runtime.ops.gather import IndexingOperator
from runtime.ops.resize import cubic_weight
from runtime.ops.windows import spatial_extents

if TYPE_CHECKING:
    from runtime.cuda.roi_align import DeviceRoiAlign

#: Along one side of a bin, as in roi_align.cu. It keeps a wild box from taking for ever.
MAX_ROI_SAMPLES = 1024
_GRID_CHOICES = {
    "mode": ("nearest", "linear", "bilinear", "cubic", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection"),
}
_ROI_CHOICES = {"mode": ("avg", "max"), "coordinate_transformation_mode": ("half_pixel", "output_half_pixel")}


class GridSample(Operator):
    @staticmethod
    def why_declined(node: Node) -> str | None:
        return why_not_one_of(node, _GRID_CHOICES)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        x, grid = inputs.shapes()
        extents = spatial_extents(x)
        if len(grid) != len(x) or grid[0] != x[0] or grid[-1] != len(extents) or 0 in extents:
            raise ValueError(f"a grid of shape {list(grid)} does not fit an input of shape {list(x)}")
        self.mode = str(self.node.attributes["mode"]).removeprefix("bi")
        return [x[:2] + grid[1:-1]]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, out = as_float(inputs[0]), outputs[0]
        (batch, channels), extents = x.shape[:2], x.shape[2:]
        grid = widened(inputs[1]).reshape(batch, 1, -1, len(extents))
        # The grid lists the last axis first.
        by_axis = [self._taps(grid[..., -1 - axis], extent) for axis, extent in enumerate(extents)]
        xp = array_module(x)
        planes = xp.arange(batch * channels).reshape(batch, channels, 1) * math.prod(extents)
        total = xp.zeros((batch, channels, grid.shape[2]), x.dtype)
        for corner in itertools.product(*by_axis):
            place, weight = corner[0]
            for axis in range(1, len(extents)):
                place, weight = place * extents[axis] + corner[axis][0], weight * corner[axis][1]
            # What stands in for an element outside must not pass on a NaN.
            total += np.where(weight == 0, 0, x.reshape(-1).take(planes + place) * weight)
        store(out, total.reshape(out.shape))

    def _taps(self, normalized: Array, extent: int) -> list[tuple[Array, Array]]:
        """The indices and weights along one axis."""
        mode = self.mode
        if self.node.attributes["align_corners"]:
            position = (normalized + 1) / 2 * (extent - 1)
        else:
            position = ((normalized + 1) * extent - 1) / 2
        if mode != "cubic":
            position = self._brought_inside(position, extent)
        taps = []
        for offset in {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
            place = np.rint(position) if mode == "nearest" else np.floor(position) + offset
            distance = np.abs((place if mode == "nearest" else position) - place)
            weight = cubic_weight(distance, -0.75) if mode == "cubic" else 1 - distance
            place = self._brought_inside(place, extent)
            is_inside = (place >= 0) & (place < extent)
            taps.append((np.where(is_inside, place, 0).astype(np.int64), np.where(is_inside, weight, 0)))
        return taps

    def _brought_inside(self, position: Array, extent: int) -> Array:
        padding = self.node.attributes["padding_mode"]
        if padding == "zeros":
            return position
        margin = 0.0 if self.node.attributes["align_corners"] else 0.5
        span = extent - 1 + 2 * margin
        if padding == "reflection" and span:
            position = span - np.abs(np.fmod(np.abs(position + margin), 2 * span) - span) - margin
        return np.minimum(np.maximum(position, 0), extent - 1)


class RoiAlign(IndexingOperator):
    index_slot = 2
    _device_align: DeviceRoiAlign | None = None

    @staticmethod
    def why_declined(node: Node) -> str | None:
        attributes = node.attributes
        if min(attributes["output_height"], attributes["output_width"]) < 1:
            return "output_height and output_width must be positive"
        if not 0 <= attributes["sampling_ratio"] <= MAX_ROI_SAMPLES:
            return f"sampling_ratio must be between 0 and {MAX_ROI_SAMPLES}"
        return why_not_one_of(node, _ROI_CHOICES)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        x, boxes, images = inputs.shapes()
        if len(x) != 4 or 0 in x[2:] or len(images) != 1 or boxes != (*images, 4):
            raise ValueError(
                f"it takes [batch, channels, height, width], [boxes, 4] and [boxes], not {list(x)}, {list(boxes)} "
                f"and {list(images)}"
            )
        attributes = self.node.attributes
        self._index_into(x[:1], inputs.at(2), 1, images[0])
        self._shift = 0.5 if attributes.get("coordinate_transformation_mode") == "half_pixel" else 0.0
        self._dtype = working_dtype(inputs.at(0).dtype)
        return [(images[0], x[1], attributes["output_height"], attributes["output_width"])]

    def warm_up(self) -> None:
        super().warm_up()
        if self.on_device:
            from runtime.cuda.roi_align import DeviceRoiAlign

            self._device_align = DeviceRoiAlign(self._dtype, self.node.attributes, self._shift)

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, boxes, images, out = widened(inputs[0]), widened(inputs[1]), self._positions(inputs[2]), outputs[0]
        if self._device_align is not None:
            store(out, self._device_align.apply(x, boxes, images, out.shape))
        else:
            assert isinstance(x, np.ndarray) and isinstance(boxes, np.ndarray) and isinstance(images, np.ndarray)
            for row, image in enumerate(images):
                store(out[row], self._aligned_on_host(x[image], boxes[row], out.shape[2:]))

    def _aligned_on_host(self, image: NDArray[Any], box: NDArray[Any], bins: Shape) -> NDArray[Any]:
        left, top, right, bottom = box * self._dtype.type(self.node.attributes["spatial_scale"]) - self._shift
        rows, row_weights = self._samples(top, bottom, bins[0], image.shape[1])
        columns, column_weights = self._samples(left, right, bins[1], image.shape[2])
        # Channel, then bin, sample and neighbour for each of the two axes.
        terms = image[:, rows][..., columns] * (row_weights[..., None, None, None] * column_weights)
        samples = rows.shape[1] * columns.shape[1]
        if samples and self.node.attributes["mode"] == "max":
            return np.asarray(terms.max(axis=(2, 3, 5, 6)))
        return np.asarray(terms.sum(axis=(2, 3, 5, 6)) / max(samples, 1))

    def _samples(self, start: Any, end: Any, bins: int, extent: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Indices and weights, of the shape (bins, samples, 2)."""
        size = (end - start if self._shift else np.fmax(end - start, 1)) / bins
        count = self.node.attributes["sampling_ratio"] or int(np.fmin(np.fmax(np.ceil(size), 0), MAX_ROI_SAMPLES))
        steps = np.arange(count, dtype=self._dtype) + 0.5
        position = start + np.arange(bins, dtype=self._dtype)[:, None] * size + steps * size / max(count, 1)
        is_inside = (position >= -1) & (position <= extent)
        position = np.where(is_inside, position, 0).clip(0, extent - 1)
        low = np.floor(position)
        indices = np.stack([low, np.minimum(low + 1, extent - 1)], -1).astype(np.int64)
        return indices, np.stack([1 - (position - low), position - low], -1) * is_inside[..., None]
