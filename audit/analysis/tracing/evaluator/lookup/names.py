"""Reads and binds variables."""

from __future__ import annotations

import builtins

from audit.analysis.tracing.evaluator.lookup import imports, library, namespaces
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import ABSENT, Choice, Dict, Holder, Source, Unknown, Value
from audit.analysis.tracing.machine import Frame
from audit.analysis.tracing.recording import host
from audit.source import tree

_BUILTINS = frozenset(dir(builtins))


def load(frame: Frame, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    holder: Holder | None = frame.scope
    value = None
    if frame.names is not frame.module and frame.function is None:
        value = namespaces.find(m, frame.names, name)
        holder = frame.names if value is not None else holder
    while value is None and holder is not None and (value := holder.cells.get(name)) is None:
        holder = holder.parent  # type: ignore[attr-defined]
    if value is None or holder is None:
        holder, value = frame.module, imports.global_value(m, frame.module, name)
        if value is None and name in _BUILTINS:
            return library.external(m, f"builtins.{name}")
        if value is None:
            return imports.despite_its_test(m, frame.module, name)
    if type(value) is Choice or type(value) is Unknown:
        value = read_cell(frame, value)
    return host.loaded(frame, holder, name, value, node) if m.graphs else value


def peek(frame: Frame, node: tree.Expr) -> Value:
    """What a chain of attributes holds, or the array that it indexes, if that shows without running anything."""
    if type(node) is tree.Attribute:
        return getattr(peek(frame, node.value), "cells", {}).get(node.name) or ABSENT
    if type(node) is tree.Subscript:
        base = peek(frame, node.value)
        if type(base) is not Dict:
            return base
        return base.cells.get(node.index.value, ABSENT) if type(node.index) is tree.Literal else ABSENT
    name, scope = getattr(node, "id", ""), frame.scope
    while scope is not None and name not in scope.cells:
        scope = scope.parent
    return (scope or frame.module).cells.get(name, ABSENT)


def read_cell(frame: Frame, value: Value) -> Value:
    """What a cell can hold on this path, given that it is set."""
    m = frame.m
    value = forking.present(m.tests.resolve(value, m.tests.path))
    if type(value) is Unknown and value.source is Source.OUTSIDE and m.graph is not None:
        m.graph.is_doubted = True
    return m.unknown(source=Source.UNSEEN) if value is ABSENT else value


def store(frame: Frame, name: str, value: Value, node: tree.Spanned) -> None:
    m, function = frame.m, frame.function
    holder: Holder | None = frame.scope if function is not None or frame.twin is not None else frame.names
    if function is not None and frame.scope is not None and name in function.definition.node.global_writes:
        scope = frame.scope.parent
        while scope is not None and name not in scope.cells:
            scope = scope.parent
        holder = scope or frame.module
        if holder is frame.module:
            # What others may have written matters only if a path is left on which this write is not made.
            (imports.global_value if m.trail.forks or m.trail.parked else namespaces.find)(m, frame.module, name)
            m.oldest_written = min(m.oldest_written, holder.born)
    assert holder is not None
    if m.graphs:
        host.write(frame, holder, name, value, node, name)
    else:
        m.trail.write(holder, name, value)
