"""Operators that change only the shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

from runtime.ops.arrays import Array, Shape, normalize_axes, store
from runtime.ops.base import Operands, Operator, ParametricOperator


class View(Operator):
    is_view = True

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        store(outputs[0], inputs[0].reshape(outputs[0].shape))


class Identity(View):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        return inputs.shapes()


class Flatten(View):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, axis = inputs.at(0).shape, self.node.attributes["axis"]
        if abs(axis) > len(shape):
            raise ValueError(f"axis {axis} is out of range for rank {len(shape)}")
        return [(math.prod(shape[:axis]), math.prod(shape[axis:]))]


class Reshape(ParametricOperator, View):
    parameters = (1,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        source, asked = inputs.at(0).shape, inputs.integers(1)
        mismatch = ValueError(f"cannot reshape {list(source)} to {asked}")
        shape = list(asked)
        if not self.node.attributes.get("allowzero"):
            if 0 in shape[len(source) :]:
                raise mismatch
            shape = [extent or source[axis] for axis, extent in enumerate(shape)]
        if -1 in shape:
            axis = shape.index(-1)
            shape[axis] = math.prod(source) // (math.prod(shape[:axis] + shape[axis + 1 :]) or 1)
        if min(shape, default=0) < 0 or math.prod(shape) != math.prod(source):
            raise mismatch
        return [tuple(shape)]


class Squeeze(ParametricOperator, View):
    parameters = (1,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
        named = inputs.integers(1) if inputs.has(1) else self.node.attributes.get("axes")
        axes = normalize_axes(named or [axis for axis, extent in enumerate(shape) if extent == 1], len(shape))
        if any(shape[axis] != 1 for axis in axes):
            raise ValueError(f"cannot squeeze axes {list(axes)} of shape {list(shape)}")
        return [tuple(extent for axis, extent in enumerate(shape) if axis not in axes)]


class Unsqueeze(ParametricOperator, View):
    parameters = (1,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = list(inputs.at(0).shape)
        named = inputs.integers(1) if inputs.has(1) else self.node.attributes["axes"]
        for axis in sorted(normalize_axes(named, len(shape) + len(named))):
            shape.insert(axis, 1)
        return [tuple(shape)]
