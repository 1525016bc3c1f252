"""A model once every node has a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from runtime.ops.base import Node


@dataclass(frozen=True)
class Port:
    """An input or output of a model, with the attributes of onnxruntime's `NodeArg`."""

    name: str
    #: Such as "tensor(float)".
    type: str
    #: An extent is a number, a symbol, or `None` if the model does not say.
    shape: list[int | str | None]
    dtype: np.dtype[Any] = field(repr=False)
    has_rank: bool = field(repr=False)


@dataclass(frozen=True, eq=False)
class PlacedNode(Node):
    proto: onnx.NodeProto
    schema: onnx.defs.OpSchema
    #: For Unique and NonMaxSuppression in their bounded forms, whose last output is the true count.
    bound: int | None = None
    #: Those of an If, for true and for false. Its inputs are the condition, then all that they read from outside.
    branches: tuple[Branch, ...] = ()

    def standing_in(
        self,
        op_type: str,
        opset: int,
        inputs: tuple[str, ...],
        output: str,
        dtype: np.dtype[Any] | None,
        **attributes: Any,
    ) -> PlacedNode:
        """Another node that is reported as this one. Its one output has `dtype`."""
        schema = onnx.defs.get_schema(op_type, opset)
        omitted = len(schema.outputs) - 1
        return PlacedNode(
            index=self.index,
            label=self.label,
            op_type=op_type,
            opset=opset,
            inputs=inputs,
            outputs=(output, *[""] * omitted),
            attributes=attributes,
            output_dtypes=(dtype, *[None] * omitted),
            proto=onnx.helper.make_node(op_type, inputs, [output], **attributes),
            schema=schema,
        )


@dataclass(frozen=True)
class Branch:
    nodes: Sequence[PlacedNode]
    results: Sequence[str]


@dataclass(frozen=True)
class Graph:
    inputs: Mapping[str, Port]
    #: The values of those inputs that need not be fed.
    defaults: Mapping[str, NDArray[Any]]
    outputs: Sequence[Port]
    constants: Mapping[str, NDArray[Any]]
    #: In an order in which they can run.
    nodes: Sequence[PlacedNode]
