"""Decides what a call calls."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import containers, scalars
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, classes, functions, unknowns
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    Arguments,
    Bound,
    Choice,
    Class,
    Descriptor,
    Dict,
    External,
    Function,
    Generator,
    Instance,
    Items,
    Known,
    List,
    Method,
    Tensor,
    Unknown,
    Value,
)
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording import structure, work
from audit.source import tree


def call(frame: Frame, callee: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    m, graph = frame.m, frame.m.graph
    cells = graph and (graph.callees.get(callee) or graph.callees.get(getattr(callee, "receiver", callee)))
    if graph is None or not (cells or type(callee) is Bound):
        return _call(frame, callee, arguments, node)
    launches, result = m.launches, _call(frame, callee, arguments, node)
    if m.launches > launches and cells:
        work.freeze(graph, At(frame, node), frozenset(cells))
    if m.launches > launches and type(callee) is Bound:
        structure.note_method(graph, callee, At(frame, node))
    return result


def _call(frame: Frame, callee: Value, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if type(callee) is Bound:
        arguments = arguments.after(callee.receiver)
        callee = callee.function
    if type(callee) is Function:
        if callee.module.is_project and (result := unknowns.as_configured(frame, callee, arguments, node)) is not None:
            return result
        return functions.invoke(frame, callee, arguments, node)
    if type(callee) is External:
        return library.call(frame, callee.name, arguments, node)
    if type(callee) is Class:
        return classes.call(frame, callee, arguments, node)
    if type(callee) is Instance:
        method = attributes.special(frame, callee, "__call__", node)
        if method is not None:
            return call(frame, method, arguments, node)
        return library.call_on_object(frame, callee, "__call__", arguments, node)
    if type(callee) is Method:
        return _call_builtin_method(frame, callee.receiver, callee.name, arguments, node)
    if type(callee) is Choice:
        return forking.split(m, forking.usable(callee), lambda each: call(frame, each, arguments, node))
    if type(callee) is Bound or type(callee) is Descriptor:
        return call(frame, callee if type(callee) is Bound else callee.function, arguments, node)
    if type(callee) is Unknown:
        return unknowns.call(frame, callee, arguments, node)
    exceptions.fail(m, "TypeError")
    return unknowns.call(frame, unknowns.unseen(m), arguments, node)


def call_method(frame: Frame, receiver: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if type(receiver) is Choice:
        receiver = tensors.as_operand(frame, forking.usable(receiver), node)
    if type(receiver) is Choice:
        return forking.split(frame.m, receiver, lambda each: call_method(frame, each, name, arguments, node))
    if type(receiver) is Unknown:
        return unknowns.call_method(frame, receiver, name, arguments, node)
    if type(receiver) is Instance and type(receiver.cls) is External and name not in receiver.cells:
        return library.call_on_object(frame, receiver, name, arguments, node)
    if name == "item" and type(receiver) is Known and type(receiver.value) in (int, float):
        return receiver  # NumPy's scalars are kept as Python's.
    where = node.callee if type(node) is tree.Call and type(node.callee) is tree.Attribute else node
    return call(frame, attributes.load(frame, receiver, name, where), arguments, node)


def _call_builtin_method(frame: Frame, receiver: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if type(receiver) is Tensor:
        return tensors.call_method(frame, receiver, name, arguments, node)
    if type(receiver) is Dict:
        return containers.of_dictionary(frame, receiver, name, arguments, node)
    if type(receiver) is List or type(receiver) is Items or type(receiver) is Generator:
        return containers.of_sequence(frame, receiver, name, arguments, node)
    if type(receiver) is Known:
        return scalars.call_method(frame, receiver, name, arguments, node)
    if type(receiver) is Instance:
        return library.call_on_object(frame, receiver, name, arguments, node)
    if type(receiver) is Descriptor:
        function = arguments.at(0)
        parts = {"setter": (receiver.function, function), "getter": (function, receiver.setter)}
        return Descriptor("property", *parts[name]) if name in parts else receiver
    if type(receiver) is Unknown or type(receiver) is Choice:
        return call_method(frame, receiver, name, arguments, node)
    return frame.m.unknown(abstract.HOST_OBJECT)


def use_as_manager(frame: Frame, manager: Unknown, node: tree.Spanned) -> Value:
    return unknowns.enter(frame, manager, node)
