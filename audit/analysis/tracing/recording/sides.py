"""Compares the values that the two sides of a test for capture give to recorded work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from audit.analysis.tracing.graph import Graph, Reading, StandIn
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import (
    Buffer,
    Choice,
    Items,
    Known,
    Slice,
    Tensor,
    Unknown,
    Value,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording.effects import note, watch
from audit.analysis.tracing.recording.work import READ_FROM_DEVICE, is_addressed
from audit.facts import Does
from audit.source import tree


def notice_skipped(frame: Frame, node: tree.Spanned, value: Choice, is_arithmetic: bool = False) -> None:
    """`value` is about to be used. See whether it would have had more work done to it outside capture."""
    m, graph = frame.m, frame.m.graph
    if graph is None or graph.asked is None or not m.is_recording():
        return
    captured, eager = (leaves(m.tests.resolve(value, {graph.token: outcome})) for outcome in (True, False))
    for other in (each for each in eager if each not in captured):
        skipped = next(filter(None, (_extra_work(graph, each, other, is_arithmetic) for each in captured)), None)
        is_new = skipped is not None and other not in graph.checked
        if skipped is not None and is_new and not _is_done_in_other_call(graph, skipped, captured, other):
            graph.checked.add(other)
            _note_skip(graph, other, _guard_of(graph, other), skipped, At(frame, node))
        elif skipped is None and len(captured) == 1 and other not in graph.stand_ins:
            _notice_stand_in(graph, At(frame, node), captured[0], other)


def _guard_of(graph: Graph, eager: Value) -> At:
    assert graph.asked is not None
    return graph.guards.get(eager.buffers[0], graph.asked) if type(eager) is Tensor else graph.asked


def _note_skip(graph: Graph, eager: Value, guard: At, skipped: At, use: At) -> None:
    note(graph, Does.ASKS, guard, eager)
    note(graph, Does.SKIPS, skipped, eager)
    note(graph, Does.USES_VALUE, use, eager)


def notice_slice(at: At, index: Value, part: Tensor) -> None:
    """A slice may well be longer under capture. It may not start elsewhere."""
    first = index.known[0] if type(index) is Items and index.known else index
    graph = at.frame.m.graph
    if graph is not None and type(first) is Slice:
        start, stop, _ = first.bounds
        if type(start) is Choice:
            notice_skipped(at.frame, at.node, start)
        if type(stop) is Choice:
            graph.lengths[part] = stop


def notice_average(at: At, part: Tensor) -> None:
    """Over the first axis. However the rest of a longer slice is padded, it then counts."""
    m, graph = at.frame.m, at.frame.m.graph
    if graph is not None and m.is_recording() and (length := graph.lengths.get(part)) is not None:
        captured, eager = (m.tests.resolve(length, {graph.token: outcome}) for outcome in (True, False))
        if type(captured) is Known:
            _notice_stand_in(graph, at, captured, eager, is_averaged=True)


def _notice_stand_in(graph: Graph, use: At, captured: Value, eager: Value, *, is_averaged: bool = False) -> None:
    """What an earlier eager call computed, or a constant, is right until the arrays that eager code reads change."""
    number = getattr(captured, "value", None)
    # Any other whole number may be the most that a size can be.
    is_constant = is_averaged or type(number) is float or (type(number) is int and number <= 0)
    if type(eager) is Tensor and type(captured) is Tensor:
        new, old = eager.buffers[0], captured.buffers[0]
        is_earlier = old.born < graph.born < new.born and old not in graph.written
        is_earlier = is_earlier and bool(old.made and new.made) and old.made.node is new.made.node
        readings = [Reading(new.made, eager.buffers)] if is_earlier else []
    else:
        origins = origins_of(captured)
        is_earlier = type(captured) is Unknown and READ_FROM_DEVICE in origins
        is_earlier = is_earlier and not any(type(each) is Reading for each in origins)
        readings = [each for each in origins_of(eager) if type(each) is Reading and (is_earlier or is_constant)]
    if readings:
        lineage = _lineage(graph, [buffer for each in readings for buffer in each.buffers])
        sources = frozenset(each for each in lineage if each.born < graph.born)
        skipped = min((each.at for each in readings), key=lambda each: each.own().place())
        graph.stand_ins[eager] = StandIn(_guard_of(graph, eager), skipped, use, sources, is_constant)
        for buffer in sources:
            watch(graph, buffer)


def check_replay(graph: Graph) -> None:
    for eager, stand_in in list(graph.stand_ins.items()):
        # A constant may be a bound, if the graph has the arrays with which to mask the rest.
        is_bound = stand_in.is_constant and not stand_in.sources.isdisjoint(graph.read)
        if not is_bound and any(each in graph.rewritten or each in graph.written for each in stand_in.sources):
            del graph.stand_ins[eager]
            _note_skip(graph, eager, stand_in.guard, stand_in.skipped, stand_in.use)


def _is_done_in_other_call(graph: Graph, skipped: At, captured: list[Value], eager: Value) -> bool:
    """Whether the captured side calls the same function, and may come to the same work there as often."""

    def made_there(value: Value) -> list[At]:
        buffers = _lineage(graph, value.buffers) if type(value) is Tensor else ()
        return [
            each.made for each in buffers if each.born > graph.born and each.made and each.made.node is skipped.node
        ]

    return any(
        len(own) >= len(made_there(eager)) and any(each.frame.caller is not skipped.frame.caller for each in own)
        for own in map(made_there, captured)
    )


def _extra_work(graph: Graph, captured: Value, eager: Value, is_arithmetic: bool) -> At | None:
    if type(eager) is Tensor and is_addressed(eager):
        theirs = _lineage(graph, eager.buffers)
        ours = _lineage(graph, captured.buffers) if type(captured) is Tensor else {}
        if ours and ours.keys() <= (filled := _lineage(graph, eager.buffers, through_writes=True)).keys():
            theirs = filled
        only_eager = [each for each in theirs if each not in ours and each in graph.guards and each.parents]
        own_work = [each for each in ours if each not in theirs]
        # Work of its own on the captured side is another way to the same result, unless it is a part of the other's.
        if any(each.born < graph.born for each in own_work):
            return None
        done, left = (Counter(each.api for each in side if each.parents) for side in (own_work, only_eager))
        is_operand = type(captured) is Tensor or (is_arithmetic and type(captured) is Known)
        extra = [each for each in only_eager if not each.is_copy and left[each.api] > done[each.api]]
        if not is_operand or not done <= left:
            return None
        return max(extra, key=lambda each: each.born).made if extra else _extra_write(graph, only_eager, ours)
    is_stand_in = type(captured) is Known and type(captured.value) in (int, float) and is_arithmetic
    is_computed = type(eager) is Unknown and READ_FROM_DEVICE in origins_of(eager)
    differs = type(eager) is Known and not is_same(eager, captured)
    return graph.asked if is_stand_in and (is_computed or differs) else None


def _extra_write(graph: Graph, only_eager: list[Buffer], ours: Iterable[Buffer]) -> At | None:
    """The sides compute the same, and then only the eager one changes its result in place."""
    for buffer in ours:
        if graph.writes_by_side.get((buffer, True), set()) - {id(buffer.made and buffer.made.node)}:
            return None
    return next((graph.eager_writes[each][0] for each in only_eager if each in graph.eager_writes), None)


def _lineage(graph: Graph, buffers: Sequence[Buffer], *, through_writes: bool = False) -> dict[Buffer, None]:
    """These and what they were computed from, back to the start of the capture."""
    found: dict[Buffer, None] = {}
    pending = list(buffers)
    while pending:
        if (buffer := pending.pop()) not in found:
            found[buffer] = None
            pending += buffer.parents if buffer.born > graph.born else ()
            pending += graph.filled_from.get(buffer, ()) if through_writes else ()
    return found
