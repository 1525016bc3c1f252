"""Summaries as the nodes of a graph. Owners lead into much the same code, so each node is prepared once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.engine.calling import functions
from audit.analysis.state.events import (
    CLOSED,
    BeginEvent,
    Call,
    CallEvent,
    Event,
    FunctionSummary,
    LateCallEvent,
    LimitEvent,
    SiteEvent,
    UnresolvedEvent,
)
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import LimitHit, Place, UnresolvedCall
from audit.source import tree

Gap = UnresolvedCall | LimitHit


class Node(NamedTuple):
    calls: list[tuple[Call, FunctionSummary]]
    """In the order of the code, without repeats."""
    callees: dict[tuple[int, int], list[FunctionSummary]]
    """The same, by when they may and must be called."""
    leaves: list[tuple[Event, Place | Gap | None]]
    """The other events, with the place of each site and the description of each gap."""


def node_of(session: Session, summary: FunctionSummary, *, in_region: bool) -> Node:
    _, shortcut = _run_from(session, summary)
    # A thousand owners on one chain of a thousand calls would have a million steps in their routes.
    if shortcut is not None and not session.memo.is_first_mention(("route through", summary)):
        return part_of(session, summary, [shortcut])
    return session.memo.derived(("node", summary, in_region), _whole, session, summary, in_region)


def _whole(session: Session, summary: FunctionSummary, in_region: bool) -> Node:
    events = [each for each in summary.events if each.region is not CLOSED] if in_region else summary.events
    return part_of(session, summary, events)


def part_of(session: Session, summary: FunctionSummary, events: Sequence[Event]) -> Node:
    node, seen = Node([], {}, []), set()
    for event in events:
        if isinstance(event, Call):
            callee = _callee(session, event)
            if callee is not None and (key := (callee, event.may, event.must, event.is_guess)) not in seen:
                seen.add(key)
                node.calls.append((event, callee))
                node.callees.setdefault((event.may, event.must), []).append(callee)
        elif type(event) is not BeginEvent:
            node.leaves.append((event, _described(summary, event)))
    return node


def _callee(session: Session, call: Call) -> FunctionSummary | None:
    if type(call) is CallEvent:
        return call.callee
    assert type(call) is LateCallEvent
    callee = functions.summarise(session, functions.CallContext(call.function, call.values, Purpose.MEGAMORPHIC))
    return callee if callee is not None and callee.events else None


def _described(summary: FunctionSummary, event: Event) -> Place | Gap | None:
    if type(event) is SiteEvent:
        return summary.place(event.node)
    if type(event) is LimitEvent:
        return LimitHit(summary.place(event.node), event.budget)
    if type(event) is not UnresolvedEvent:
        return None
    node = event.node
    callee = tree.sketch(node.callee) if type(node) is tree.Call else node.type if type(node) is tree.Opaque else "..."
    return UnresolvedCall(summary.place(node), callee, event.kind, event.package)


def _run_from(session: Session, summary: FunctionSummary) -> tuple[int, CallEvent | None]:
    return session.memo.derived(("run", summary), _measure_run, session, summary)


def _measure_run(session: Session, summary: FunctionSummary) -> tuple[int, CallEvent | None]:
    """Of functions that each only call the next: how many, and past `shared_route` one call for all but that many."""
    call = summary.events[0] if len(summary.events) == 1 else None
    if type(call) is not CallEvent or call.region is not None or call.is_guess or summary.guards:
        return 0, None
    length, further = _run_from(session, call.callee)
    if further is None:
        return length + 1, call if length >= session.limits.shared_route else None
    may, must = session.logic.both(call.may, further.may), session.logic.both(call.must, further.must)
    return length + 1, replace(call, may=may, must=must, arguments={}, callee=further.callee)
