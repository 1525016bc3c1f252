"""References to a graph's outputs that are taken after one replay and used after another."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.tracing.graph import Graph, Kept
from audit.analysis.tracing.heap.objects import (
    CONTENTS,
    Buffer,
    Choice,
    Dict,
    Instance,
    Items,
    List,
    Tensor,
    Value,
    leaves,
)
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording.effects import note
from audit.analysis.tracing.recording.host import spelling
from audit.facts import Does
from audit.source import tree


def keep(frame: Frame, value: Value, node: tree.Spanned, *, is_result: bool = False, is_listed: bool = False) -> Value:
    """`value`, as it is being stored or returned. An output is marked if this call has replayed its graph.

    What is added to a list is meant to stay as it is, whichever call replayed, and even if it is the graph's state.
    """
    m = frame.m
    if type(value) is Tensor:
        buffer = value.buffers[0]
        last: Graph | None = buffer.writer
        if last is None or value.is_parameter or not last.replays or m.graph is not None:
            return value
        if value.kept is None:
            use_directly(buffer)
        elif value.kept is last.names.get(buffer):
            value = value.alias(m.trail.tick())
            value.kept = None
        if (value.kept and not is_listed) or (last.replayed <= frame.began and not is_listed):
            return value
        if buffer in last.read and not frame.module.is_project:
            return value  # A package that goes through a model's state means to see it change.
        is_stale = value.kept and value.kept.is_overwritten()
        others = () if buffer.is_partitioned else m.watched.get(buffer, ())
        graphs = tuple(dict.fromkeys([last, *(each for each in others if buffer in each.written)]))
        alias = value.alias(m.trail.tick())
        alias.kept = value.kept if is_stale else Kept(alias.born, graphs, spelling(node, "the result"))
        if not is_stale:
            is_first = buffer not in last.only_references and last.replays == 1 and not is_listed
            last.only_references[buffer] = (alias.kept, 1) if is_first else None
        for graph in () if is_stale else graphs:
            is_state = (buffer in graph.read or _comes_back(graph, buffer)) and not is_listed
            note(graph, Does.KEEPS, At(frame, node), alias.kept, is_state, name=alias.kept.name)
        return alias
    if type(value) is Choice:
        yes, no = (keep(frame, each, node, is_result=is_result, is_listed=is_listed) for each in (value.yes, value.no))
        return value if yes is value.yes and no is value.no else Choice(value.token, yes, no)
    if type(value) is Items and is_result and has_graph(value):
        return value
    if type(value) is Items:
        return keep_each(frame, value, node, is_result=is_result, is_listed=is_listed)
    if isinstance(value, Instance | Dict | List) and (is_result or is_listed):
        if value.born <= max(each.replayed for each in m.graphs):
            return _keep_contents(frame, value, node)
        # It was made since the replay, to hold the results.
        for key, held in list(value.cells.items()):
            if (
                not isinstance(held, Instance | Dict | List)
                and (kept := keep(frame, held, node, is_listed=is_listed)) is not held
            ):
                m.trail.write(value, key, kept)
        if type(value) is Instance and value.inner is not None:
            value.inner = keep(frame, value.inner, node, is_result=is_result, is_listed=is_listed)
    return value


def _comes_back(graph: Graph, buffer: Buffer) -> bool:
    """Whether another graph computes this one's input from it, as with two that swap their buffers."""
    readers = [each for each in graph.start.frame.m.watched.get(buffer, ()) if buffer in each.read]
    return any(written in graph.read and written.born < graph.born for each in readers for written in each.written)


def is_fetched_for_replay(frame: Frame, source: tree.Expr, value: Value) -> bool:
    """Whether it is an entry of a table of graphs. One has its graph, or a loop picks it before it replays any."""
    loop = frame.loop
    if loop is None or type(source) is tree.Name or any(each.replayed > loop.turn_began for each in frame.m.graphs):
        return type(source) is tree.Subscript and has_graph(value)
    names = [each.id for each in tree.walk(source) if type(each) is tree.Name]
    return any(each.sets(name) for each in frame.loops() for name in names) or has_graph(value)


def is_new_record(frame: Frame, value: Value) -> bool:
    """Whether it was made since the last replay, and is no entry of a table of graphs."""
    replayed = max((each.replayed for each in frame.m.graphs if each.replays), default=None)
    is_new = replayed is not None and isinstance(value, Instance | Dict | List) and value.born > replayed
    return is_new and reachable([value]).isdisjoint(frame.m.graphs)


def has_graph(entry: Value) -> bool:
    """Whether it is a tuple with a graph in it. The tensors beside that are its buffers, and not its results."""
    parts = [part for each in leaves(entry) if type(each) is Items for part in each.known]
    return any(type(held) is Graph for each in parts for held in getattr(each, "cells", {}).values())


def keep_each(frame: Frame, items: Items, node: tree.Spanned, *, is_result: bool = False, is_listed: bool) -> Items:
    known, extra = (
        tuple([keep(frame, each, node, is_result=is_result, is_listed=is_listed) for each in part])
        for part in (items.known, items.extra)
    )
    return items if (known, extra) == (items.known, items.extra) else Items(known, extra, items.names)


def _keep_contents(frame: Frame, holder: Instance | Dict | List, node: tree.Spanned) -> Value:
    """What a capture built to hold its outputs is copied, so that each replay's reference can be told apart."""
    m = frame.m
    if not any(each.replayed > frame.began and each.born < holder.born <= (each.ended or 0) for each in m.graphs):
        return holder
    cells = {key: keep(frame, each, node) for key, each in holder.cells.items()}
    copy: Instance | Dict | List
    if type(holder) is Instance:
        inner = holder.inner and keep(frame, holder.inner, node, is_result=True)
        copy = Instance(m.trail.tick(), holder.cls, inner)
    elif type(holder) is List:
        copy = List(m.trail.tick(), Items(()), holder.kind)
    else:
        copy = Dict(m.trail.tick())
        copy.keys = dict(getattr(holder, "keys", {}))
    copy.cells = cells
    assert type(copy) is not List or CONTENTS in cells
    return copy


def use_directly(buffer: Buffer) -> None:
    """Code that uses an output itself, after later replays, means something else by its reference to the first."""
    graph: Graph | None = buffer.writer
    if graph is not None and graph.replays > 1 and buffer in graph.only_references:
        graph.only_references[buffer] = None
        graph.names.pop(buffer, None)


def _notice_name(tensor: Tensor) -> None:
    """A reference from after a warm-up replay only names the output, if each later replay is read through it alone."""
    buffer = tensor.buffers[0]
    graph: Graph = buffer.writer
    if tensor.kept is None:
        use_directly(buffer)
    kept, last_read = graph.only_references.get(buffer) or (None, 0)
    if kept is None or (tensor.kept is not kept and graph.replays == 1):
        return
    is_only = tensor.kept is kept and graph.replays <= last_read + 1
    graph.only_references[buffer] = (kept, graph.replays) if is_only else None
    if is_only and graph.replays > 2:
        graph.names[buffer] = kept


def read(at: At, tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if tensor.buffers[0].writer is not None and tensor.buffers[0].writer.only_references:
            _notice_name(tensor)
    kept: list[Kept] = [tensor.kept for tensor in tensors if tensor.kept]
    for each in kept:
        for graph in (graph for graph in each.graphs if graph.replayed > each.time):
            buffers = {buffer for tensor in tensors if tensor.kept is each for buffer in tensor.buffers}
            twins = [other for other in tensors if other.kept is not each and buffers.intersection(other.buffers)]
            note(graph, Does.READS, at, each, (twins[0].kept or twins[0]) if twins else 0, name=each.name)
