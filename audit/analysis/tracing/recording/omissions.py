"""Arrays that the program fills as if they were a graph's inputs, though the graph does not read them."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.objects import Buffer, Tensor, is_none
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording.effects import note
from audit.analysis.tracing.recording.host import spelling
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
                m.likely_inputs.setdefault(value.buffers[0], set()).add(key)
            elif m.graph is not None and is_none(value):
                m.graph.omitted.setdefault(key, At(caller, callee.site))


def note_sources(graph: Graph, made: Buffer) -> None:
    """The graph reads what was made from these just before, so they look like its inputs."""
    for source in made.near_sources():
        graph.start.frame.m.likely_inputs.setdefault(source, set())
        graph.made_from.setdefault(source, []).append(made)


def note_work(at: At, reads: Sequence[Tensor], writes: Sequence[Tensor]) -> None:
    """Outside capture."""
    m = at.frame.m
    if m.likely_inputs:
        for tensor in (each for each in writes if each.buffers[0] in m.likely_inputs):
            m.unread_fills[tensor.buffers[0]] = at, m.tests.path
        # An update reads it too, and is no fill.
        for tensor in reads:
            m.unread_fills.pop(tensor.buffers[0], None)


def check_replay(graph: Graph, at: At) -> None:
    """If such an array has been filled and nothing has read it, it was filled for this replay."""
    m = at.frame.m
    for buffer, (fill, path) in m.unread_fills.items():
        if any(buffer in each.read or buffer in each.written for each in m.graphs):
            continue
        for made in graph.made_from.get(buffer, ()):
            note(graph, Does.STORES, made.made, made, True)
            note(graph, Does.FILLS_SOURCE, fill, made, name=spelling(fill.node, "its source"), path=path)
        is_for_it = buffer.born < graph.born
        for key in [each for each in graph.omitted if is_for_it and each in m.likely_inputs[buffer]]:
            note(graph, Does.OMITS, graph.omitted[key], key, name=key[1])
            note(graph, Does.REFILLS, fill, key, name=key[1], path=path)
    m.unread_fills.clear()
