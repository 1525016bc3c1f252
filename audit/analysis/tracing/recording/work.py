"""Device work: what a graph records of it, and what it does to a graph's buffers when it runs eagerly."""

from __future__ import annotations

from collections.abc import Container, Sequence

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.graph import Draw, Graph, Reading
from audit.analysis.tracing.heap.objects import (
    CONTENTS,
    Buffer,
    Origins,
    Tensor,
)
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording import autocast, host, omissions, outputs, streams
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does
from audit.source import tree

READ_FROM_DEVICE = "read from the device"
"""An origin."""


def is_addressed(tensor: Tensor) -> bool:
    """Whether a graph keeps its address. Of other host memory it keeps the value."""
    return tensor.array.place != abstract.HOST or tensor.array.pinned


def launch(
    frame: Frame, node: tree.Spanned, library: str, reads: Sequence[Tensor], writes: Sequence[Tensor], scalars: Origins
) -> None:
    m, at = frame.m, At(frame, node)
    m.launches += 1
    reads = autocast.as_read(at, reads, writes)
    if not m.graphs:
        return
    outputs.read(at, reads)
    graph = m.graph
    if graph is None:
        omissions.note_work(at, reads, writes)
        _notice_skipped_state(at, reads, writes)
        for tensor in writes:
            for buffer in tensor.buffers:
                is_update = any(buffer in each.buffers for each in reads)
                refill(at, buffer, is_sure=len(tensor.buffers) == 1, is_update=is_update)
    elif not m.is_recording():
        is_warm_up = any(each.items() <= m.tests.path.items() for each in graph.refusals)
        for buffer in () if is_warm_up else (buffer for tensor in writes for buffer in tensor.buffers):
            graph.guards.setdefault(buffer, graph.asked or at)
            graph.writes_by_side.setdefault((buffer, False), set()).add(id(node))
            is_in_place = buffer.made is None or buffer.made.node is not node
            if is_in_place and buffer.born > graph.born:
                graph.filled_from.setdefault(buffer, []).extend(each.buffers[0] for each in reads)
            if is_in_place and id(node) not in graph.writes_by_side.get((buffer, True), ()):
                graph.eager_writes.setdefault(buffer, (at, host.spelling(node, "it")))
    else:
        _record(graph, at, reads, writes)
        freeze(graph, at, scalars.union(*[_host_contents(each) for each in reads if not is_addressed(each)]))
        for origin in scalars:
            graph.operands.setdefault(origin, at)
        streams.launched(graph, at, library)


def _notice_skipped_state(at: At, reads: Sequence[Tensor], writes: Sequence[Tensor]) -> None:
    """Only eager calls update it. That matters if the program reads it after replays, and has not written it."""
    for graph in (each for each in at.frame.m.graphs if each.eager_writes and each.ended is not None):
        for tensor in writes:
            graph.eager_writes.pop(tensor.buffers[0], None)
        for buffer in [tensor.buffers[0] for tensor in reads] if graph.replays and not at.runs(graph.ran) else ():
            if buffer in graph.eager_writes and buffer.born < graph.born:
                skip_write(graph, buffer, at)


def _host_contents(tensor: Tensor) -> Origins:
    return tensor.origins.union((buffer, CONTENTS) for buffer in tensor.buffers)


def _record(graph: Graph, at: At, reads: Sequence[Tensor], writes: Sequence[Tensor]) -> None:
    for buffer in (buffer for tensor in reads if is_addressed(tensor) for buffer in tensor.buffers):
        if buffer not in graph.written and id(graph.read.setdefault(buffer, at).node) in graph.presumed:
            graph.read[buffer] = at
        if buffer in graph.eager_writes:
            skip_write(graph, buffer, at, [each for tensor in writes for each in tensor.buffers])
    for buffer in (buffer for tensor in writes for buffer in tensor.buffers):
        graph.written.setdefault(buffer, at)
        buffer.writer = graph
        if at.frame.m.tests.path.get(graph.token):
            graph.writes_by_side.setdefault((buffer, True), set()).add(id(at.node))
        graph.eager_writes.pop(buffer, None)


def skip_write(graph: Graph, buffer: Buffer, use: At, writes: Container[Buffer] = ()) -> None:
    skipped, name = graph.eager_writes.pop(buffer)
    captured, eager = (graph.writes_by_side.get((buffer, side), set()) for side in (True, False))
    # The captured side may have a way of its own to write it.
    if captured - eager or (use.frame.m.tests.path.get(graph.token) and buffer in writes):
        return
    note(graph, Does.ASKS, graph.guards[buffer], buffer)
    note(graph, Does.SKIPS, skipped, buffer, name=name)
    note(graph, Does.USES_BUFFER, use, buffer, name=name)
    use.frame.m.watched.setdefault(buffer, []).append(graph)


def freeze(graph: Graph, at: At, origins: Origins) -> None:
    for origin in origins:
        graph.frozen.setdefault(origin, at)


def draw(frame: Frame, node: tree.Spanned, api: str) -> Origins:
    m = frame.m
    return frozenset([Draw(At(frame, node), api, m.graph)]) if m.graph and m.is_recording() else frozenset()


def reading(frame: Frame, node: tree.Spanned, reads: Sequence[Tensor]) -> Origins:
    """The origins of a host value that is read from the device."""
    if frame.m.graph is None or frame.m.is_recording():
        return frozenset([READ_FROM_DEVICE])
    return frozenset([READ_FROM_DEVICE, Reading(At(frame, node), tuple([each.buffers[0] for each in reads]))])


def write_on_host(frame: Frame, node: tree.Spanned, tensor: Tensor, origins: Origins) -> None:
    """A host array's contents count as one cell."""
    if frame.m.graph is None:
        omissions.note_work(At(frame, node), (), [tensor])
    # The tensors that a model writes are a library's own state.
    for buffer in () if frame.module.is_model and tensor.array.library != "numpy" else tensor.buffers:
        if tensor.array.pinned and frame.m.graph is None:
            refill(At(frame, node), buffer)
        target = node.value if type(node) is tree.Subscript else node
        host.write(frame, buffer, CONTENTS, frame.m.unknown(origins=origins), node, host.spelling(target, CONTENTS))


def refill(at: At, buffer: Buffer, *, is_sure: bool = True, is_update: bool = False) -> None:
    """An update computes the new contents from the old."""
    path = at.frame.m.tests.path
    for graph in at.frame.m.watched.get(buffer, ()):
        at.frame.m.steps += (len(graph.held) + len(graph.read)) // 64
        is_used, again = is_sure and (buffer in graph.read or buffer in graph.written), (buffer, id(path))
        graph.rewritten.add(buffer)
        if is_used and not is_update:
            graph.fed[buffer] = at, path
        if is_used and again not in graph.refilled:
            graph.refilled.add(again)
            state = (cell for cell in graph.stores if buffer in graph.held.get(cell, ()))
            for subject in [buffer, *state, *(cell for cell, lost in graph.lost.items() if buffer in lost)]:
                note(graph, Does.REFILLS, at, subject)
        for copy in (each for each in graph.read if each.converted and each.parents[:1] == (buffer,)):
            note(graph, Does.CHANGES, at, copy, name=host.spelling(at.node, "its source"))
