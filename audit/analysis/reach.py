"""Works out when each site below an owner can run, and by which route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from audit.analysis import entries
from audit.analysis.conditions import ALWAYS, NEVER, Conditions
from audit.analysis.events import CLOSED, CallEvent, Event, Outcome, SiteEvent, UnresolvedEvent, WriteEvent
from audit.analysis.theory import Theory
from audit.facts import Certainty, Place, Site, UnresolvedCall
from audit.source import tree


class Start(NamedTuple):
    outcome: Outcome
    events: Sequence[Event]
    """Those that count: for a region, the ones inside it."""
    when: int


class Hit(NamedTuple):
    outcome: Outcome
    event: Event
    may: int
    must: int


Step = tuple[Outcome, Event]


class Walk:
    """Conditions flow from callers to callees once, so the cost does not depend on the number of routes."""

    def __init__(self, logic: Conditions, starts: Sequence[Start], *, in_region: bool = False) -> None:
        self._logic, self._starts, self._in_region = logic, starts, in_region
        self._conditions: dict[Outcome, tuple[int, int]] = {}
        self._parents: dict[int, dict[Outcome, tuple[Step, ...]]] = {}
        self.sites: dict[Place, list[Hit]] = {}
        self.unresolved: list[Hit] = []
        self.writes: list[Hit] = []
        self.outcomes: list[Outcome] = []
        for start in starts:
            self._visit(start.outcome, start.events, start.when, start.when)
        for outcome in entries.reachable(*self._conditions):
            self._visit(outcome, self._events(outcome), *self._conditions.get(outcome, (NEVER, NEVER)))

    def _events(self, outcome: Outcome) -> Sequence[Event]:
        return [each for each in outcome.events if each.region is not CLOSED] if self._in_region else outcome.events

    def _visit(self, outcome: Outcome, events: Sequence[Event], entered: int, surely_entered: int) -> None:
        logic = self._logic
        self.outcomes.append(outcome)
        for event in events:
            may, must = logic.both(entered, event.may), logic.both(surely_entered, event.must)
            if type(event) is CallEvent:
                before = self._conditions.get(event.callee, (NEVER, NEVER))
                self._conditions[event.callee] = logic.either(before[0], may), logic.either(before[1], must)
            elif type(event) is SiteEvent:
                self.sites.setdefault(outcome.place(event.node), []).append(Hit(outcome, event, may, must))
            elif may and type(event) is UnresolvedEvent:
                self.unresolved.append(Hit(outcome, event, may, must))
            elif may and type(event) is WriteEvent:
                self.writes.append(Hit(outcome, event, may, must))

    def conditions(self) -> set[int]:
        hits = [*(hit for group in self.sites.values() for hit in group), *self.unresolved, *self.writes]
        return {each for hit in hits for each in (hit.may, hit.must)}

    def route(self, hits: Sequence[Hit], wanted: int) -> tuple[Step, ...]:
        """The shortest route to one of `hits` that is open when `wanted` holds."""
        if wanted not in self._parents:
            self._parents[wanted] = self._shortest(lambda may: self._logic.both(may, wanted) != NEVER)
        routes = self._parents[wanted]
        direct = {id(event) for start in self._starts for event in start.events}
        found = [
            (*(() if id(hit.event) in direct else routes[hit.outcome]), (hit.outcome, hit.event))
            for hit in hits
            if self._logic.both(hit.may, wanted) and (id(hit.event) in direct or hit.outcome in routes)
        ]
        if not found and wanted != ALWAYS:
            return self.route(hits, ALWAYS)
        return min(found, key=lambda steps: (len(steps), places(steps)))

    def _shortest(self, is_open: Callable[[int], bool]) -> dict[Outcome, tuple[Step, ...]]:
        routes: dict[Outcome, tuple[Step, ...]] = {}
        queue: list[tuple[Outcome, Sequence[Event], int, tuple[Step, ...]]] = [(*start, ()) for start in self._starts]
        for outcome, events, entered, route in queue:
            for event in events:
                if (
                    type(event) is CallEvent
                    and event.callee not in routes
                    and is_open(self._logic.both(entered, event.may))
                ):
                    routes[event.callee] = longer = route if outcome.is_caller else (*route, (outcome, event))
                    queue.append((event.callee, self._events(event.callee), self._conditions[event.callee][0], longer))
        return routes


def places(route: Sequence[Step]) -> tuple[Place, ...]:
    return tuple([outcome.place(event.node) for outcome, event in route])


def live_hits(hits: Sequence[Hit], theory: Theory) -> list[Hit]:
    """Those that can happen. A faint one counts only where there is no other."""
    live = [hit for hit in hits if theory.allows(hit.may)]
    return [hit for hit in live if certainty(hit) >= Certainty.LIKELY] or live


def certainty(hit: Hit) -> int:
    assert type(hit.event) is SiteEvent
    return hit.event.certainty


def site_of(place: Place, hits: Sequence[Hit], route: Sequence[Step]) -> Site:
    event = max(
        (hit.event for hit in hits if type(hit.event) is SiteEvent), key=lambda each: (each.certainty, each.api)
    )
    value = event.described
    if value and (trail := _trail(route)):
        value += f": {trail}"
    return Site(place, event.kind, event.api, Certainty(event.certainty), False, event.fix, value)


def _trail(route: Sequence[Step]) -> str:
    """The expressions through which the operand came down the route."""
    last = route[-1][1]
    node = last.operand if type(last) is SiteEvent else None
    names: list[str] = []
    for _, event in reversed(route):
        if type(event) is CallEvent and node is not None:
            node = event.arguments.get(_variable(node))
        if node is None or (text := tree.sketch(node)) == "..." or text.startswith("<"):
            break
        if text not in names[-1:]:
            names.append(text)
    return " -> ".join(reversed(names))


def _variable(node: tree.Expr) -> str:
    while type(node) is tree.Call or type(node) is tree.Attribute or type(node) is tree.Subscript:
        node = node.callee if type(node) is tree.Call else node.value  # type: ignore[union-attr]
    return node.id if type(node) is tree.Name else ""


def unresolved_call(hit: Hit) -> UnresolvedCall:
    node = hit.event.node
    callee = tree.sketch(node.callee) if type(node) is tree.Call else node.type if type(node) is tree.Opaque else "..."
    return UnresolvedCall(hit.outcome.place(node), callee)
