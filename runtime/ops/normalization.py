"""Softmax and the normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from runtime.ops.arrays import Array, Shape, array_module, broadcast_shape, normalize_axis, store, widened
from runtime.ops.base import Node, Operands, Operator

if TYPE_CHECKING:
    from runtime.cuda.fused import FusedKernels

#: The fused kernels give a row to one block. Past this width, a few rows would leave most of the GPU idle.
_WIDEST_FUSED_ROW = 1 << 15


def fused_kernels(dtype: np.dtype[Any], on_device: bool, width: int = 1) -> FusedKernels | None:
    """The one-launch forms, where they apply. It compiles, so it is part of warming up."""
    if not on_device or width > _WIDEST_FUSED_ROW:
        return None
    from runtime.cuda.fused import FusedKernels

    return FusedKernels(dtype)


def softmax(x: Array, axis: int) -> Array:
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


class AlongAxis(Operator):
    """Works on axis 1 of the input seen as `_grouped`."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, self._dtype = inputs.at(0).shape, inputs.at(0).dtype
        axis = normalize_axis(self.node.attributes["axis"], len(shape))
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        if inner == 1 or self._spans_later_axes():
            self._grouped: Shape = (outer, shape[axis] * inner)
        else:
            self._grouped = (outer, shape[axis], inner)
        return [shape]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        store(outputs[0].reshape(self._grouped), self._apply(widened(inputs[0]).reshape(self._grouped)))

    def _spans_later_axes(self) -> bool:
        return self.node.opset < 13

    def _apply(self, x: Array) -> Array:
        raise NotImplementedError


class Softmax(AlongAxis):
    _fused: FusedKernels | None = None

    def warm_up(self) -> None:
        if len(self._grouped) == 2:
            self._fused = fused_kernels(self._dtype, self.on_device, self._grouped[1])

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        if self._fused is None:
            super().execute(inputs, outputs, workspace)
        else:
            self._fused.softmax(inputs[0], outputs[0], self._grouped[1])

    def _apply(self, x: Array) -> Array:
        return softmax(x, 1)


class LogSoftmax(AlongAxis):
    def _apply(self, x: Array) -> Array:
        shifted = x - x.max(axis=1, keepdims=True)
        # The peak's own weight of 1 stays out of the sum, where it would round away the small ones.
        is_peak = shifted == 0
        rest = np.where(is_peak, 0, np.exp(shifted)).sum(axis=1, keepdims=True)
        return shifted - np.log1p(rest + (is_peak.sum(axis=1, keepdims=True, dtype=x.dtype) - 1))


class Hardmax(AlongAxis):
    def _apply(self, x: Array) -> Array:
        positions = array_module(x).arange(x.shape[1]).reshape((-1,) + (1,) * (x.ndim - 2))
        return positions == x.argmax(axis=1, keepdims=True)


class LpNormalization(AlongAxis):
    @staticmethod
    def why_declined(node: Node) -> str | None:
        return None if node.attributes["p"] in (1, 2) else f"p is {node.attributes['p']}, not 1 or 2"

    def _spans_later_axes(self) -> bool:
        return False

    def _apply(self, x: Array) -> Array:
        if self.node.attributes["p"] == 1:
            norm = np.abs(x).sum(axis=1, keepdims=True)
        else:
            norm = np.sqrt((x * x).sum(axis=1, keepdims=True))
        return x / np.where(norm == 0, 1, norm)


class TrailingNormalization(Operator):
    """Normalizes over the axes from `axis` on, in float32 or wider whatever `stash_type` asks for."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, *weights = inputs.shapes()
        axis = normalize_axis(self.node.attributes["axis"], len(shape))
        self._rows = (math.prod(shape[:axis]), math.prod(shape[axis:]))
        self._dtype = inputs.at(0).dtype
        self._weights_are_rows = all(weight == shape[axis:] for weight in weights)
        statistics = shape[:axis] + (1,) * (len(shape) - axis)
        return [broadcast_shape(shape, *weights), statistics, statistics]

    def _inverse_root_mean_square(self, rows: Array) -> Array:
        return 1 / np.sqrt((rows * rows).mean(axis=1, keepdims=True) + self.node.attributes["epsilon"])


class LayerNormalization(TrailingNormalization):
    _fused: FusedKernels | None = None

    def warm_up(self) -> None:
        if self._weights_are_rows and not any(self.node.outputs[1:]):
            self._fused = fused_kernels(self._dtype, self.on_device, self._rows[1])

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, scale, bias = inputs
        y, mean_out, inverse_deviation_out = outputs
        if self._fused is not None:
            self._fused.layer_norm(x, scale, bias, y, self.node.attributes["epsilon"])
            return
        rows = widened(x).reshape(self._rows)
        mean = rows.mean(axis=1, keepdims=True)
        centered = rows - mean
        inverse_deviation = self._inverse_root_mean_square(centered)
        scaled = (centered * inverse_deviation).reshape(x.shape) * scale
        store(y, scaled if bias is None else scaled + bias)
        if mean_out is not None:
            store(mean_out, mean.reshape(mean_out.shape))
        if inverse_deviation_out is not None:
            store(inverse_deviation_out, inverse_deviation.reshape(inverse_deviation_out.shape))


class RMSNormalization(TrailingNormalization):
    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, scale = inputs
        rows = widened(x).reshape(self._rows)
        store(outputs[0], (rows * self._inverse_root_mean_square(rows)).reshape(x.shape) * scale)
