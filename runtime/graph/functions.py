"""Nodes that run as several simpler ones: a model's own functions, those of ONNX's schemas, and Compress."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import onnx
from onnx import defs, helper


def is_defined(schema: defs.OpSchema) -> bool:
    return bool(schema.name == "Compress" or schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]


def definition(
    schema: defs.OpSchema, node: onnx.NodeProto, opset: int, types: Mapping[str, onnx.TypeProto]
) -> onnx.FunctionProto | None:
    """The function that defines an operator, if there is one."""
    if schema.name == "Compress":
        return _compress(node)
    # The stubs of onnx leave out most of what a schema knows about its function.
    if any(version <= opset for version in schema.context_dependent_function_opset_versions):  # type: ignore[attr-defined]
        input_types = [types[name].SerializeToString() if name else b"" for name in node.input]
        body = schema.get_context_dependent_function_with_opset_version(opset, node.SerializeToString(), input_types)  # type: ignore[attr-defined]
    elif any(version <= opset for version in schema.function_opset_versions):  # type: ignore[attr-defined]
        body = schema.get_function_with_opset_version(opset)  # type: ignore[attr-defined]
    else:
        return None
    function = onnx.FunctionProto.FromString(body)
    function.attribute_proto.extend(attribute.default_value for attribute in schema.attributes.values())
    return function if function.node else None


def _compress(node: onnx.NodeProto) -> onnx.FunctionProto:
    axes = [attribute.i for attribute in node.attribute if attribute.name == "axis"]
    body = [
        helper.make_node("NonZero", ["condition"], ["coordinates"]),
        helper.make_node("Squeeze", ["coordinates"], ["positions"], axes=[0]),
    ]
    if axes:
        body.append(helper.make_node("Gather", ["input", "positions"], ["output"], axis=axes[0]))
    else:
        body.append(helper.make_node("Constant", [], ["flat_shape"], value_ints=[-1]))
        body.append(helper.make_node("Reshape", ["input", "flat_shape"], ["flat"]))
        body.append(helper.make_node("Gather", ["flat", "positions"], ["output"]))
    return helper.make_function("", "Compress", ["input", "condition"], ["output"], body, [helper.make_opsetid("", 12)])


def instantiate(
    function: onnx.FunctionProto, call: onnx.NodeProto, fresh_name: Callable[[str], str]
) -> list[onnx.NodeProto]:
    """The body of `function`, with the names and attributes of `call`."""
    names = dict.fromkeys(["", *function.input], "")
    names.update(zip(function.input, call.input, strict=False))
    results = {inner: outer for inner, outer in zip(function.output, call.output, strict=False) if outer}
    attributes = {attribute.name: attribute for attribute in [*function.attribute_proto, *call.attribute]}
    body = []
    for template in function.node:
        for name in template.output:
            if name:
                names[name] = results.pop(name, None) or fresh_name(name)
        node = onnx.NodeProto(op_type=template.op_type, domain=template.domain, overload=template.overload)
        node.input.extend(names[name] if name in names else fresh_name(name) for name in template.input)
        node.output.extend(names[name] for name in template.output)
        for attribute in template.attribute:
            value = attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
            if value is not None:
                node.attribute.append(value)
                node.attribute[-1].name = attribute.name
        body.append(node)
    # What is left are inputs that the function returns as they are.
    body.extend(helper.make_node("Identity", [names.get(inner, "")], [outer]) for inner, outer in results.items())
    return body
