"""Softmax and the normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from runtime.ops.arrays import Array, Shape, array_module, normalize_axis, require_broadcast_to, store, widened
from runtime.ops.base import Node, Operands, Operator


def softmax(x: Array, axis: int) -> Array:
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


class AlongAxis(Operator):
    """Works on axis 1 of the input seen as `_grouped`."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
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
        for weight in weights:
            require_broadcast_to(weight, shape, "the scale or bias")
        axis = normalize_axis(self.node.attributes["axis"], len(shape))
        self._rows = (math.prod(shape[:axis]), math.prod(shape[axis:]))
        statistics = shape[:axis] + (1,) * (len(shape) - axis)
        return [shape, statistics, statistics]

    def _inverse_root_mean_square(self, rows: Array) -> Array:
        return 1 / np.sqrt((rows * rows).mean(axis=1, keepdims=True) + self.node.attributes["epsilon"])


class LayerNormalization(TrailingNormalization):
    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, scale, bias = inputs
        y, mean_out, inverse_deviation_out = outputs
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
