"""Operators that make a tensor from a shape or a few numbers. Most often they are folded away."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from runtime.ops.arrays import Array, Shape, array_module, normalize_axis, store
from runtime.ops.base import Node, Operands, Operator, ParametricOperator


def _as_shape(*extents: int) -> Shape:
    if min(extents, default=0) < 0:
        raise ValueError(f"{list(extents)} is not a shape")
    return extents


class Measure(Operator):
    """Shape and Size. They never look at their input's memory, so the host runs them wherever that is."""

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, attributes = inputs.at(0).shape, self.node.attributes
        if self.node.op_type == "Size":
            self._numbers: Shape = (math.prod(shape),)
            return [()]
        self._numbers = shape[attributes.get("start", 0) : attributes.get("end")]
        return [(len(self._numbers),)]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        out = outputs[0].reshape(-1)
        for position, number in enumerate(self._numbers):
            out[position : position + 1].fill(number)


class ConstantOfShape(ParametricOperator):
    parameters = (0,)

    @staticmethod
    def why_declined(node: Node) -> str | None:
        return None if np.size(node.attributes.get("value", 0)) == 1 else "value must have one element"

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        self._value: float = np.asarray(self.node.attributes.get("value", 0)).item()
        return [_as_shape(*inputs.integers(0))]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        outputs[0].fill(self._value)


class EyeLike(Operator):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        if len(inputs.at(0).shape) != 2:
            raise ValueError(f"the input must be a matrix, but has shape {list(inputs.at(0).shape)}")
        return inputs.shapes()

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        out = outputs[0]
        xp = array_module(out)
        store(out, xp.arange(out.shape[1]) - xp.arange(out.shape[0]).reshape(-1, 1) == self.node.attributes["k"])


class OneHot(ParametricOperator):
    parameters = (1,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, values = inputs.at(0).shape, inputs.at(2).shape
        if values != (2,):
            raise ValueError(f"values must be [off, on], but has shape {list(values)}")
        axis = normalize_axis(self.node.attributes["axis"], len(shape) + 1)
        self._grouped = (math.prod(shape[:axis]), inputs.integer(1), math.prod(shape[axis:]))
        return [_as_shape(*shape[:axis], inputs.integer(1), *shape[axis:])]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        outer, depth, inner = self._grouped
        indices, values = inputs[0].astype(np.int64, copy=False).reshape(outer, 1, inner), inputs[2]
        classes = array_module(indices).arange(depth).reshape(depth, 1)
        is_on = (indices == classes) | (indices == classes - depth)
        store(outputs[0].reshape(self._grouped), np.where(is_on, values[1:], values[:1]))


class Range(ParametricOperator):
    parameters = (0, 1, 2)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        self._start_value, limit, self._delta = inputs.number(0), inputs.number(1), inputs.number(2)
        span = limit - self._start_value
        if self._delta == 0 or not math.isfinite(span / self._delta):
            raise ValueError(f"there is no range from {self._start_value} to {limit} in steps of {self._delta}")
        count = -(-span // self._delta) if isinstance(span, int) else math.ceil(span / self._delta)
        return [(max(int(count), 0),)]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        out = outputs[0]
        store(out, array_module(out).arange(out.size) * self._delta + self._start_value)


#: The weights of 1, cos(phase) and cos(2 * phase).
WINDOWS = {
    "BlackmanWindow": (0.42, 0.5, 0.08),
    "HammingWindow": (25 / 46, 21 / 46, 0.0),
    "HannWindow": (0.5, 0.5, 0.0),
}


class Window(ParametricOperator):
    parameters = (0,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        return [_as_shape(inputs.integer(0))]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        out, attributes = outputs[0], self.node.attributes
        xp = array_module(out)
        constant, first, second = WINDOWS[self.node.op_type]
        constant, first = attributes.get("alpha", constant), attributes.get("beta", first)
        phase = xp.arange(out.size) * math.tau / (out.size if attributes["periodic"] else out.size - 1)
        store(out, constant - first * xp.cos(phase) + second * xp.cos(2 * phase))


def _mel(hertz: float) -> float:
    return 2595 * math.log10(1 + hertz / 700)


class MelWeightMatrix(ParametricOperator):
    parameters = (0, 1, 2, 3, 4)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        bands, length, rate = inputs.integer(0), inputs.integer(1), inputs.integer(2)
        low, high = inputs.number(3), inputs.number(4)
        if not (rate > 0 and 0 <= low <= high <= rate / 2):
            raise ValueError(f"the edges {low} and {high} Hz do not fit a sample rate of {rate}")
        shape = _as_shape(length // 2 + 1, bands)
        self._lowest_mel, self._mel_step = _mel(low), (_mel(high) - _mel(low)) / (bands + 2)
        self._bins_per_hertz = (length + 1) / rate
        return [shape]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        out = outputs[0]
        xp = array_module(out)
        mels = self._lowest_mel + self._mel_step * xp.arange(out.shape[1] + 2)
        corners = xp.floor(700 * xp.expm1(mels * (math.log(10) / 2595)) * self._bins_per_hertz)
        left, peak, right = corners[:-2], corners[1:-1], corners[2:]
        bins = xp.arange(out.shape[0]).reshape(-1, 1)
        rising = 1 - (peak - bins) / xp.maximum(peak - left, 1)
        falling = 1 - (bins - peak) / xp.maximum(right - peak, 1)
        store(out, xp.maximum(xp.minimum(rising, falling), 0))
