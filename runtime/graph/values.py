"""What is known of a value before a run."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.graph import kernels, schemas
from runtime.graph.model import PlacedNode
from runtime.graph.schemas import PartialShape
from runtime.kernel import TensorSpec
from runtime.ops import OPERATORS
from runtime.ops.arrays import normalize_axis
from runtime.ops.attention import PAST_LENGTH, MultiHeadAttention
from runtime.ops.base import Operand


@dataclass(frozen=True)
class Value:
    dtype: np.dtype[Any]
    shape: PartialShape
    constant: NDArray[Any] | None = None
    #: The segment that computes it, counting empty ones. Even ones are captured.
    stage: int = 0
    #: Whether it is arithmetic on data-dependent shapes, which the host does on every run.
    on_host: bool = False

    @functools.cached_property
    def operand(self) -> Operand | None:
        """`None` unless the shape is fixed."""
        if self.shape is None or None in self.shape:
            return None
        return Operand(tuple(extent or 0 for extent in self.shape), self.dtype, self.constant)

    @property
    def spec(self) -> TensorSpec:
        assert self.operand is not None
        return TensorSpec(self.operand.shape, self.dtype)


def eager_shapes(node: PlacedNode, given: Mapping[str, Value]) -> list[PartialShape]:
    """What is known of the output shapes of an eager node. This is how shapes come to be fixed again."""
    types = {name: schemas.tensor_type(value.dtype, value.shape) for name, value in given.items()}
    constants = {name: value.constant for name, value in given.items() if value.constant is not None}
    try:
        inferred = schemas.infer_types(node.schema, node.proto, types, constants)
    except schemas.INFERENCE_ERRORS:
        inferred = {}  # If the shapes are wrong, the kernel will say so.
    with kernels.blaming(node):
        known = _missed_by_onnx(node, given)
    return [
        known[slot] if slot in known else schemas.shape_of(inferred[name]) if name in inferred else None
        for slot, name in enumerate(node.outputs)
    ]


def _missed_by_onnx(node: PlacedNode, given: Mapping[str, Value]) -> dict[int, PartialShape]:
    """By output slot."""
    first = given[node.inputs[0]]
    if first.shape is None:
        return {}
    if node.op_type == "Unique" and first.operand is not None:
        shape, axis = first.operand.shape, node.attributes.get("axis")
        return {2: (math.prod(shape) if axis is None else shape[normalize_axis(axis, len(shape))],)}
    if node.op_type == "TopK":
        k, axis = given[node.inputs[1]].constant, normalize_axis(node.attributes["axis"], len(first.shape))
        extent = k.item() if k is not None and k.size == 1 and k.item() >= 0 else None
        return dict.fromkeys((0, 1), (*first.shape[:axis], extent, *first.shape[axis + 1 :]))
    if OPERATORS.get(node.op_type) is MultiHeadAttention and all(value.operand for value in given.values()):
        # How much of the past is in use changes no shape but that of the scores.
        operands = [given[name].operand if name else None for name in node.inputs]
        operands[PAST_LENGTH] = Operand.holding(np.zeros((), np.int32))
        with contextlib.suppress(ValueError):  # A mask may fit only the true length.
            specs = MultiHeadAttention(node, operands).output_specs
            return {slot: spec.shape for slot, spec in enumerate(specs[:3]) if spec is not None}
    return {}
