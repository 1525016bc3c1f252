"""Softmax and the normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from runtime.ops.arrays import (
    BFLOAT16,
    Array,
    Shape,
    array_module,
    broadcast_shape,
    normalize_axes,
    normalize_axis,
    store,
    widened,
)
from runtime.ops.base import Node, Operands, Operator

if TYPE_CHECKING:
    from runtime.cuda.fused import FusedKernels

#: The fused kernels give a row to one block. Past this width, a few rows would leave most of the GPU idle.
_WIDEST_FUSED_ROW = 1 << 15


def fused_kernels(dtype: np.dtype[Any], on_device: bool, width: int = 1) -> FusedKernels | None:
    """The one-launch forms, where they apply. It compiles, so it is part of warming up."""
    if not on_device or dtype == BFLOAT16 or width > _WIDEST_FUSED_ROW:
        return None
    from runtime.cuda.fused import FusedKernels

    return FusedKernels(dtype)


def softmax(x: Array, axis: int) -> Array:
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


class AlongAxis(Operator):
    """Works on axis 1 of the input seen as `grouped`."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, self._dtype = inputs.at(0).shape, inputs.at(0).dtype
        axis = normalize_axis(self.node.attributes["axis"], len(shape))
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        if inner == 1 or self._spans_later_axes():
            self.grouped: Shape = (outer, shape[axis] * inner)
        else:
            self.grouped = (outer, shape[axis], inner)
        return [shape]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        store(outputs[0].reshape(self.grouped), self._apply(widened(inputs[0]).reshape(self.grouped)))

    def _spans_later_axes(self) -> bool:
        return self.node.opset < 13

    def _apply(self, x: Array) -> Array:
        raise NotImplementedError


class Softmax(AlongAxis):
    _fused: FusedKernels | None = None

    def warm_up(self) -> None:
        if len(self.grouped) == 2:
            self._fused = fused_kernels(self._dtype, self.on_device, self.grouped[1])

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        if self._fused is None:
            super().execute(inputs, outputs, workspace)
        else:
            self._fused.softmax(inputs[0], outputs[0], self.grouped[1])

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
        scaled = (centered * inverse_deviation).reshape(x.shape) * widened(scale)
        store(y, scaled if bias is None else scaled + widened(bias))
        if mean_out is not None:
            store(mean_out, mean.reshape(mean_out.shape))
        if inverse_deviation_out is not None:
            store(inverse_deviation_out, inverse_deviation.reshape(inverse_deviation_out.shape))


class RMSNormalization(TrailingNormalization):
    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, scale = inputs
        rows = widened(x).reshape(self._rows)
        store(outputs[0], (rows * self._inverse_root_mean_square(rows)).reshape(x.shape) * widened(scale))


def _require_vectors(inputs: Operands, length: int) -> None:
    """Every input but the first."""
    for shape in inputs.shapes()[1:]:
        if shape != (length,):
            raise ValueError(
                f"an input of shape {list(inputs.at(0).shape)} needs weights of [{length}], not {list(shape)}"
            )


def _channels(shape: Shape) -> int:
    if len(shape) < 2:
        raise ValueError(f"the input must be [batch, channels, ...], not {list(shape)}")
    return shape[1]


class BatchNormalization(Operator):
    """Exporters also use its training mode in inference, to standardize the weights of a convolution."""

    @staticmethod
    def why_declined(node: Node) -> str | None:
        has_old_outputs = any(node.outputs[1:]) and not node.attributes.get("training_mode")
        return "outputs other than the first need training_mode=1, from opset 14 on" if has_old_outputs else None

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
        _require_vectors(inputs, 1 if len(shape) == 1 else _channels(shape))
        return [shape, *[inputs.at(1).shape] * (len(self.node.outputs) - 1)]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x = widened(inputs[0])
        scale, bias, mean, variance = (
            widened(each).astype(x.dtype).reshape((-1,) + (1,) * (x.ndim - 2)) for each in inputs[1:]
        )
        if self.node.attributes.get("training_mode"):
            axes, momentum, earlier = (0, *range(2, x.ndim)), self.node.attributes["momentum"], (mean, variance)
            mean = x.mean(axis=axes, keepdims=True)
            variance = ((x - mean) ** 2).mean(axis=axes, keepdims=True)
            for out, before, now in zip(outputs[1:], earlier, (mean, variance), strict=False):
                if out is not None:
                    store(out, (before * momentum + now * (1 - momentum)).reshape(out.shape))
        store(outputs[0], (x - mean) * (scale / np.sqrt(variance + self.node.attributes["epsilon"])) + bias)


class GroupNormalization(Operator):
    """Also InstanceNormalization, where each channel is a group."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
        channels = _channels(shape)
        self.groups: int = self.node.attributes.get("num_groups", channels or 1)
        if self.groups < 1 or channels % self.groups:
            raise ValueError(f"{channels} channels can't be split into {self.groups} groups")
        is_by_group = "num_groups" in self.node.attributes and self.node.opset < 21
        _require_vectors(inputs, self.groups if is_by_group else channels)
        return [shape]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x, scale, bias = (widened(each) for each in inputs)
        rows = x.reshape(x.shape[0] * self.groups, -1)
        centered = rows - rows.mean(axis=1, keepdims=True)
        deviation = np.sqrt((centered * centered).mean(axis=1, keepdims=True) + self.node.attributes["epsilon"])
        normalized = (centered / deviation).reshape(x.shape[0], scale.size, -1)
        store(outputs[0].reshape(normalized.shape), normalized * scale.reshape(-1, 1) + bias.reshape(-1, 1))


class MeanVarianceNormalization(Operator):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
        self._axes = normalize_axes(self.node.attributes["axes"] or range(len(shape)), len(shape))
        return [shape]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        x = widened(inputs[0])
        centered = x - x.mean(axis=self._axes, keepdims=True)
        deviation = np.sqrt((centered * centered).mean(axis=self._axes, keepdims=True))
        store(outputs[0], centered / (deviation + self.node.attributes.get("epsilon", 1e-9)))
