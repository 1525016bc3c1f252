"""An optional array that eager code passes, and that the captured call left out."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.objects import Tensor, is_none
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does
from audit.source import tree


def note_call(callee: Frame) -> None:
    """Of one of the project's functions."""
    m, function, scope, caller = callee.m, callee.function, callee.scope, callee.caller
    assert function is not None and scope is not None and caller is not None and callee.site is not None
    for parameter in function.definition.node.parameters:
        if type(parameter.default) is tree.Literal and parameter.default.value is None:
            key, value = (function.definition, parameter.name), scope.cells[parameter.name]
            if m.graph is None and type(value) is Tensor:
                m.optional_arrays.setdefault(value.buffers[0], set()).add(key)
            elif m.graph is not None and is_none(value):
                m.graph.omitted.setdefault(key, At(caller, callee.site))


def note_work(at: At, reads: Sequence[Tensor], writes: Sequence[Tensor]) -> None:
    """Outside capture."""
    m = at.frame.m
    if m.optional_arrays:
        for tensor in reads:
            m.unread_fills.pop(tensor.buffers[0], None)
        for tensor in (each for each in writes if each.buffers[0] in m.optional_arrays):
            m.unread_fills[tensor.buffers[0]] = at, m.tests.path


def check_replay(graph: Graph, at: At) -> None:
    """If such an array has been filled and nothing has read it, it was filled for this replay."""
    m = at.frame.m
    for buffer, (fill, path) in m.unread_fills.items():
        is_for_it = buffer.born < graph.born and buffer not in m.watched
        for key in [each for each in graph.omitted if is_for_it and each in m.optional_arrays[buffer]]:
            note(graph, Does.OMITS, graph.omitted[key], key, name=key[1])
            note(graph, Does.REFILLS, fill, key, name=key[1], path=path)
    m.unread_fills.clear()
