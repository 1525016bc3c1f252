"""Captures, replays and streams, for the libraries' models and for the catalogue's roles."""

from __future__ import annotations

from collections.abc import Hashable

from audit.analysis.tracing import words
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.objects import (
    NONE,
    Arguments,
    Choice,
    Function,
    Holder,
    Items,
    Known,
    Tensor,
    Unknown,
    Value,
    key_of,
    text_of,
)
from audit.analysis.tracing.machine import At, Frame, Native
from audit.analysis.tracing.recording import host, lifetime, streams
from audit.source import tree


def _begin(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    graph = lifetime.begin(frame, node, frame.m.resolve(arguments.at(0)))
    if text_of(arguments.get(1, "maker")) == "compiler":
        graph.maker = "compiler"
    graph.wrapped = getattr(arguments.keywords.get("wrapped"), "value", None)
    return graph


def _end(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return lifetime.end(frame, node, arguments.at(0)) or NONE


def _replay(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    def replay(graph: Value) -> Value:
        if type(graph) is Graph and graph.ended is not None and not frame.m.is_recording():
            lifetime.replay(frame, node, graph)
        return NONE

    return forking.split(frame.m, arguments.at(0), replay)


def _is_capturing(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, graph = frame.m, frame.m.graph
    if graph is None:
        return Known(False)
    graph.asked = At(frame, node)
    return m.resolve(Choice(graph.token, Known(True), Known(False)))


def _status(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    status = forking.mapped(
        m, _is_capturing(frame, arguments, node), lambda each: Known(int(getattr(each, "value", 0)))
    )
    return Items((m.unknown(), status), (m.unknown(),))


def _mark(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if m.graph is not None and m.is_recording():
        streams.mark(m.graph, At(frame, node), arguments.at(0), m.resolve(arguments.at(1)))
    elif m.graph is None:
        streams.mark_eagerly(m, arguments.at(0))
    return NONE


def _wait(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if m.graph is not None and m.is_recording():
        forking.split(m, arguments.at(1), lambda event: _wait_for(frame, arguments.at(0), event, node))
    return NONE


def _wait_for(frame: Frame, stream: Value, event: Value, node: tree.Spanned) -> Value:
    assert frame.m.graph is not None
    streams.wait(frame.m.graph, At(frame, node), frame.m.resolve(stream), event)
    return NONE


def _swap(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Set something that `with` blocks set, and return what it was."""
    m, key = frame.m, text_of(arguments.at(0))
    before = m.context.cells.setdefault(key, NONE)
    m.trail.write(m.context, key, arguments.at(1))
    return before


def _put_back(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Set an attribute as a scope ends. A value that was set for the capture is meant to stay in the graph."""
    if isinstance(holder := arguments.at(0), Holder):
        host.put_back(frame, (holder, text_of(arguments.at(1))), arguments.at(2), node)
    return NONE


def _wrap(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Note a callable that captures when it is called, in case the program never is seen to call it."""
    at = At(frame, node).own()
    frame.m.release()
    frame.m.wrappers.append((arguments.at(0), at))
    wrapped = arguments.at(0)
    while (inner := getattr(wrapped, "cells", {}).get("__wrapped__")) is not None:
        wrapped = inner
    if type(wrapped) is Function and wrapped.module.is_project and wrapped.module.source is not None:
        # The wrapper may take the function's own name, so those that call that now lead to a replay.
        spelt = {each.node.name: words.words_of(each) for each in wrapped.module.source.functions}
        frame.m.leads.update(words.leading_to({wrapped.definition.short_name}, spelt))
    return Known(at)


def _recall(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """What a wrapper has recorded under a key, on whichever path. A third argument sets it."""
    key = arguments.at(0), key_of(arguments.at(1))
    if (recorded := arguments.get(2)) is not None:
        frame.m.remembered[key] = recorded
    return frame.m.remembered.get(key, NONE)


def _outline(value: Value) -> Hashable:
    """What a compiler records another graph for. What is unknown is taken to be as it was."""
    if type(value) is Tensor:
        return tuple(map(_outline, value.shape or ()))
    if type(value) is Items:
        return tuple(map(_outline, value.known))
    return None if type(value) is Unknown or type(value) is Choice else tensors.outline(value)


NATIVES: dict[str, Native] = {
    "_tracing.begin_capture": _begin,
    "_tracing.end_capture": _end,
    "_tracing.replay": _replay,
    "_tracing.is_capturing role:capture-query": _is_capturing,
    "_tracing.is_recording": lambda frame, arguments, node: Known(frame.m.graph is not None),
    "_tracing.mark": _mark,
    "_tracing.wait": _wait,
    "_tracing.swap": _swap,
    "_tracing.put_back": _put_back,
    "_tracing.current": lambda frame, arguments, node: frame.m.resolve(
        frame.m.context.cells.get(text_of(arguments.at(0)), NONE)
    ),
    "_tracing.recall": _recall,
    "_tracing.wrap": _wrap,
    "_tracing.outline": lambda frame, arguments, node: Known(frame.m.tests.token(_outline(arguments.at(0)))),
    "role:capture-status": _status,
    "role:capture-begin": lambda frame, arguments, node: Items(
        (frame.m.unknown(),), (_begin(frame, Arguments([frame.m.unknown()]), node) and frame.m.unknown(),)
    ),
    "role:capture-end": lambda frame, arguments, node: _end(frame, Arguments([]), node) and frame.m.unknown(),
}
