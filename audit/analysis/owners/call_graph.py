"""Summaries as the nodes of a graph. Owners lead into much the same code, so each node is prepared once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import keep
from audit.analysis.domain.values import Array, Either, Function, Instance, plain
from audit.analysis.engine.calling import functions, unrun_calls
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

TOTALS = ("root_runs", "region_runs")
"""The budgets that a whole owner uses up. The calls that happen to come after that have no part in it."""

Conditions = tuple[int, int]
"""When something may happen, and when it must."""


class Node:
    def __init__(self) -> None:
        self.calls: list[tuple[Call, FunctionSummary]] = []
        """In the order of the code, without repeats."""
        self.callees: dict[Conditions, list[FunctionSummary]] = {}
        self.late_calls: dict[Conditions, list[LateCallEvent]] = {}
        self.leaves: list[tuple[Event, Place | Gap | None]] = []
        """The other events, with the place of each site and the description of each gap."""

    def add_calls(self, calls: Iterable[tuple[Call, FunctionSummary]]) -> Node:
        seen = set()
        for call, callee in calls:
            if (key := (callee, call.may, call.must, call.is_guess)) not in seen:
                seen.add(key)
                self.calls.append((call, callee))
                self.callees.setdefault((call.may, call.must), []).append(callee)
        return self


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
    node = Node().add_calls((event, event.callee) for event in events if type(event) is CallEvent)
    for event in events:
        if type(event) is LateCallEvent:
            node.late_calls.setdefault((event.may, event.must), []).append(event)
        elif type(event) is not CallEvent and type(event) is not BeginEvent:
            node.leaves.append((event, _described(summary, event)))
    return node


class LateCalls:
    """Runs those of one owner. Wrappers that hand their arguments round a cycle would never run out of new ones."""

    def __init__(self, session: Session, *, of_region: bool = False) -> None:
        self._session, limits = session, session.limits
        self._contexts: dict[Hashable, set[functions.CallContext]] = {}
        self._repeats = 0
        self._total, self._most = ("region_runs", limits.region_runs) if of_region else ("root_runs", limits.root_runs)
        self._nodes: dict[tuple[Node, Conditions], Node] = {}

    def of(self, summary: FunctionSummary, node: Node, when: Conditions) -> Node:
        """Those under one condition, as a node of their own."""
        if (node, when) not in self._nodes:
            memo, calls = self._session.memo, node.late_calls[when]
            contexts = memo.derived(("contexts", node, when), _contexts_of, calls)
            refused = tuple([(each, budget) for target, each in contexts if (budget := self._admit(target, each))])
            arguments = self._session, summary, calls, refused
            self._nodes[node, when] = memo.derived((node, when, refused), _run_late, *arguments)
        return self._nodes[node, when]

    def _admit(self, target: Hashable, context: functions.CallContext) -> str | None:
        """Or else, name the budget that refuses it."""
        known = self._contexts.setdefault(target, set())
        if known and context not in known:
            if self._repeats >= self._most:
                return self._total
            if len(known) >= self._session.limits.argument_sets:
                return "argument_sets"
            self._repeats += 1
        known.add(context)
        return None


def _context_of(call: LateCallEvent) -> functions.CallContext:
    return functions.CallContext(call.function, call.values, Purpose.MEGAMORPHIC, 0, call.default_place)


def _counted_as(call: LateCallEvent) -> functions.CallContext:
    """Arguments that differ only in being cut are one set, or a single cut would use up the budget."""
    values = [keep(each, origins.uncut) if type(each) in (Array, Either) else each for each in call.values]
    return _context_of(call)._replace(values=tuple(values))


def _contexts_of(calls: list[LateCallEvent]) -> list[tuple[Hashable, functions.CallContext]]:
    return [(_target_of(call), _counted_as(call)) for call in calls]


def _target_of(call: LateCallEvent) -> Hashable:
    """A wrapper is other code for each function that it wraps, and a method for each class of its object."""
    definition = call.function.definition
    wrapped = [each.definition for each in call.function.closure.values() if type(each) is Function]
    receiver = plain(call.values[0]) if definition.node.kind == "method" and call.values else None
    return definition, *wrapped, receiver.cls.definition if type(receiver) is Instance else None


def _run_late(
    session: Session,
    summary: FunctionSummary,
    calls: list[LateCallEvent],
    refused: tuple[tuple[functions.CallContext, str], ...],
) -> Node:
    node, callees, budgets = Node(), [], dict(refused)
    for call in calls:
        if budgets and (budget := budgets.get(_counted_as(call))):
            node.leaves.append((call, LimitHit(summary.place(call.node), budget)))
        elif callee := functions.summarise(session, _context_of(call)):
            if callee.events:
                callees.append((call, callee))
            if unrun_calls.is_belied(session, call, callee):
                node.leaves.append((call, LimitHit(summary.place(call.node), origins.LATE)))
    return node.add_calls(callees)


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
