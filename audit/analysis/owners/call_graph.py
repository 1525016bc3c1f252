"""Summaries as the nodes of a graph. Owners lead into much the same code, so each node is prepared once."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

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
from audit.analysis.state.session import Session
from audit.facts import LimitHit, Place, UnresolvedCall
from audit.source import tree

Gap = UnresolvedCall | LimitHit


Conditions = tuple[int, int]
"""When something may happen, and when it must."""


class Node:
    def __init__(self) -> None:
        self.calls: list[tuple[Call, FunctionSummary]] = []
        """In the order of the code, without repeats."""
        self.callees: dict[Conditions, dict[FunctionSummary, bool]] = {}
        """Each with whether it is only a guess."""
        self.late_calls: dict[Conditions, list[LateCallEvent]] = {}
        self.leaves: list[tuple[Event, Place | Gap | None]] = []
        """The other events, with the place of each site and the description of each gap."""

    def add_call(self, call: Call, callee: FunctionSummary) -> None:
        callees = self.callees.setdefault((call.may, call.must), {})
        # One that is only a guess does not stand for one that is not.
        if callee not in callees or (callees[callee] and not call.is_guess):
            callees[callee] = call.is_guess
            self.calls.append((call, callee))


def node_of(session: Session, summary: FunctionSummary, *, in_region: bool) -> Node:
    _, shortcut = _run_from(session, summary)
    # A thousand owners on one chain of a thousand calls would have a million steps in their routes.
    if shortcut is not None and not session.memo.is_first_mention(("route through", summary)):
        return part_of(summary, [shortcut])
    return session.memo.derived(("node", summary, in_region), _whole, summary, in_region)


def _whole(summary: FunctionSummary, in_region: bool) -> Node:
    events = [each for each in summary.events if each.region is not CLOSED] if in_region else summary.events
    return part_of(summary, events)


def part_of(summary: FunctionSummary, events: Sequence[Event]) -> Node:
    node = Node()
    for event in events:
        if type(event) is CallEvent:
            node.add_call(event, event.callee)
        elif type(event) is LateCallEvent:
            node.late_calls.setdefault((event.may, event.must), []).append(event)
        elif type(event) is not BeginEvent:
            node.leaves.append((event, _described(summary, event)))
    return node


def height(session: Session, summary: FunctionSummary) -> int:
    """More than that of any callee, but for late calls."""
    return session.memo.derived(("height", summary), _height, session, summary)


def _height(session: Session, summary: FunctionSummary) -> int:
    return 1 + max((height(session, each.callee) for each in summary.events if type(each) is CallEvent), default=0)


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
