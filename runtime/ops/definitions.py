"""Operators that are defined by others, where ONNX has no such definition."""

from __future__ import annotations

from collections.abc import Callable

import onnx
from onnx import helper


def _compress(node: onnx.NodeProto) -> onnx.FunctionProto:
    axes = [attribute.i for attribute in node.attribute if attribute.name == "axis"]
    body = [
        helper.make_node("NonZero", ["condition"], ["coordinates"]),
        helper.make_node("Constant", [], ["first"], value_ints=[0]),
        helper.make_node("Squeeze", ["coordinates", "first"], ["positions"]),
    ]
    if axes:
        body.append(helper.make_node("Gather", ["input", "positions"], ["output"], axis=axes[0]))
    else:
        body.append(helper.make_node("Constant", [], ["flat_shape"], value_ints=[-1]))
        body.append(helper.make_node("Reshape", ["input", "flat_shape"], ["flat"]))
        body.append(helper.make_node("Gather", ["flat", "positions"], ["output"]))
    return helper.make_function("", "Compress", ["input", "condition"], ["output"], body, [helper.make_opsetid("", 13)])


DEFINITIONS: dict[str, Callable[[onnx.NodeProto], onnx.FunctionProto]] = {"Compress": _compress}
