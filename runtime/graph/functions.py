"""Nodes that run as several simpler ones: a model's own functions, those of ONNX's schemas, and the runtime's."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import onnx
from onnx import defs, helper

from runtime.ops.definitions import DEFINITIONS


def is_defined(schema: defs.OpSchema) -> bool:
    return bool(schema.name in DEFINITIONS or schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]


def definition(
    schema: defs.OpSchema, node: onnx.NodeProto, opset: int, types: Mapping[str, onnx.TypeProto]
) -> onnx.FunctionProto | None:
    """The function that defines an operator, if there is one."""
    if schema.name in DEFINITIONS:
        return DEFINITIONS[schema.name](node)
    # The stubs of onnx leave out most of what a schema knows about its function.
    typed = [version for version in schema.context_dependent_function_opset_versions if version <= opset]  # type: ignore[attr-defined]
    plain = [version for version in schema.function_opset_versions if version <= opset]  # type: ignore[attr-defined]
    if typed:
        input_types = [types[name].SerializeToString() if name else b"" for name in node.input]
        build = schema.get_context_dependent_function_with_opset_version  # type: ignore[attr-defined]
        body = build(max(typed), node.SerializeToString(), input_types)
    elif plain:
        body = schema.get_function_with_opset_version(max(plain))  # type: ignore[attr-defined]
    else:
        return None
    function = onnx.FunctionProto.FromString(body)
    function.attribute_proto.extend(attribute.default_value for attribute in schema.attributes.values())
    return function if function.node else None


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    return [*node.input, *(name for graph in subgraphs(node) for name in _outer_names(graph))]


def _own_names(graph: onnx.GraphProto) -> list[str]:
    sources = [each.name for each in graph.input] + [each.name for each in graph.initializer]
    return sources + [name for node in graph.node for name in node.output if name]


def _outer_names(graph: onnx.GraphProto) -> list[str]:
    used = [name for node in graph.node for name in reads(node)] + [each.name for each in graph.output]
    return sorted(set(used) - {"", *_own_names(graph)})


def branch_function(graph: onnx.GraphProto) -> onnx.FunctionProto:
    """A branch of an If, as a function of what it takes from outside."""
    constants = [helper.make_node("Constant", [], [each.name], value=each) for each in graph.initializer]
    outputs = [each.name for each in graph.output]
    return helper.make_function("", "branch", _outer_names(graph), outputs, [*constants, *graph.node], [])


def instantiate(
    function: onnx.FunctionProto, call: onnx.NodeProto, fresh_name: Callable[[str], str]
) -> list[onnx.NodeProto]:
    """The body of `function`, with the names and attributes of `call`."""
    names = dict.fromkeys(["", *function.input], "")
    names.update(zip(function.input, call.input, strict=False))
    results = [(inner, outer) for inner, outer in zip(function.output, call.output, strict=False) if outer]
    outer_names = dict(results)
    for name in (name for node in function.node for name in node.output if name):
        names[name] = outer_names.get(name) or fresh_name(name)
    attributes = {attribute.name: attribute for attribute in [*function.attribute_proto, *call.attribute]}
    body = [_renamed(template, names, attributes, fresh_name) for template in function.node]
    # The function may return an input as it is, or one value twice.
    copies = [(names.get(inner, ""), outer) for inner, outer in results if names.get(inner) != outer]
    return body + [helper.make_node("Identity", [source], [outer]) for source, outer in copies]


def _renamed(
    template: onnx.NodeProto,
    names: Mapping[str, str],
    attributes: Mapping[str, onnx.AttributeProto],
    fresh_name: Callable[[str], str],
) -> onnx.NodeProto:
    node = onnx.NodeProto(op_type=template.op_type, domain=template.domain, overload=template.overload)
    node.input.extend(names[name] if name in names else fresh_name(name) for name in template.input)
    node.output.extend(names[name] for name in template.output)
    for attribute in template.attribute:
        value = attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if value is not None:
            node.attribute.append(value)
            node.attribute[-1].name = attribute.name
    for graph in subgraphs(node):
        scope = {**names, **{name: fresh_name(name) for name in _own_names(graph)}}
        for port in [*graph.input, *graph.output]:
            port.name = scope.get(port.name) or fresh_name(port.name)
        for tensor in graph.initializer:
            tensor.name = scope[tensor.name]
        for inner in graph.node:
            inner.CopyFrom(_renamed(inner, scope, attributes, fresh_name))
    return node
