"""Which stream captured work goes to, and how streams wait for each other."""

from __future__ import annotations

from collections.abc import Hashable

from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.objects import FALSE, TRUE, Instance, Known, Unknown, Value, is_none
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import At, Machine
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does

HANDLE = "handle"
"""The attribute by which two objects, perhaps of two libraries, stand for one stream."""
_DEFAULT = "default"
_IS_EXTERNAL = "_is_external"
_IS_RECORDED = "<is recorded>"


def current(m: Machine, library: str) -> Value | None:
    """None for the stream that was current when the trace began."""
    found = m.context.cells.get(f"{library} stream")
    return None if found is None or is_none(found) else m.resolve(found)


def identity(stream: Value | None) -> Hashable | None:
    """None if it could be any stream."""
    handle = stream.cells.get(HANDLE) if type(stream) is Instance else stream or Known(_DEFAULT)
    if type(handle) is Instance or type(handle) is Known:
        return handle if type(handle) is Instance else _DEFAULT
    return (Unknown, handle.token) if type(handle) is Unknown else None


def _subject(graph: Graph, stream: Value | None) -> Hashable | None:
    found = identity(stream)
    return 0 if found is not None and found == identity(graph.stream) else found


def _is_distinct(graph: Graph, subject: Hashable) -> bool:
    """A stream from elsewhere may be the capturing one, unless it is treated as another."""
    origin = identity(graph.stream)
    if subject == _DEFAULT:
        return type(origin) is Instance and origin.born > 0 and not graph.start.frame.m.streams_are_unsure
    return type(subject) is Instance and (type(origin) is Instance or origin == _DEFAULT)


def launched(graph: Graph, at: At, library: str) -> None:
    stream = current(at.frame.m, library)
    subject = _subject(graph, stream)
    if subject == 0 or (stream is None and graph.maker == "caller"):
        return
    is_forked = any(each.does is Does.WAITS and each.subject == subject for each in graph.effects)
    if subject is not None and (_is_distinct(graph, subject) or is_forked):
        note(graph, Does.LAUNCHES, at, subject, name=library)


def mark(graph: Graph, at: At, event: Value, stream: Value) -> None:
    subject = _subject(graph, stream)
    if subject is None:
        note(graph, Does.HIDES, at)
    else:
        graph.marked[event] = subject
        note(graph, Does.MARKS, at, event, subject)


def wait(graph: Graph, at: At, stream: Value, event: Value) -> None:
    subject = _subject(graph, stream)
    if subject is None:
        note(graph, Does.HIDES, at)
    elif type(event) is not Instance and not is_none(event):
        graph.is_partly_hidden = True
        graph.exposed.append(stream)
    else:
        note(graph, Does.WAITS, at, subject, event)
        if type(event) is Instance and _may_be_outside(graph, event):
            note(graph, Does.DEPENDS, at, subject, event)


def mark_eagerly(m: Machine, event: Value) -> None:
    if type(event) is Instance:
        m.trail.write(event, _IS_RECORDED, TRUE)


def _may_be_outside(graph: Graph, event: Instance) -> bool:
    """Whether it was recorded before the capture, or on another stream. An external one is meant for that."""
    if graph.is_partly_hidden or getattr(event.cells.get(_IS_EXTERNAL, FALSE), "value", True):
        return False
    if event in graph.marked:
        return _is_distinct(graph, graph.marked[event])
    return event.cells.get(_IS_RECORDED) is TRUE


def hide(m: Machine, graph: Graph) -> None:
    graph.is_partly_hidden = True
    graph.exposed += [each for library in ("torch", "cupy") if (each := current(m, library)) is not None]


def list_hidden(graph: Graph, at: At) -> None:
    """Unseen code can get at a stream that is older than the capture, or that it was handed, or one of its events."""
    used = {each.subject for each in graph.effects if each.does in (Does.WAITS, Does.LAUNCHES)} - {0}
    if not used or not graph.is_partly_hidden:
        return
    m = at.frame.m
    handed = reachable([*m.escaped, *graph.exposed, *(store.after for store in graph.stores.values())])
    hidden = {subject for event, subject in graph.marked.items() if event in handed}
    hidden.update(_subject(graph, each) for each in graph.exposed)
    for subject in dict.fromkeys(each.subject for each in graph.effects if each.subject in used):
        if type(subject) is not Instance or subject.born < graph.born or subject in handed or subject in hidden:
            note(graph, Does.HIDES, at, subject)
