"""Works out when each site below an owner can run, and by which route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.owners import call_graph
from audit.analysis.owners.call_graph import Gap, Node
from audit.analysis.owners.feasibility import Theory
from audit.analysis.owners.routes import Route
from audit.analysis.state.events import (
    BackwardEvent,
    Call,
    Event,
    FunctionSummary,
    ReplayEvent,
    SiteEvent,
    WriteEvent,
)
from audit.analysis.state.session import Session
from audit.facts import Certainty, Lead, Place, Site


class Start(NamedTuple):
    summary: FunctionSummary
    events: Sequence[Event]
    """Those that count: for a region, the ones inside it."""
    when: int


class Hit(NamedTuple):
    summary: FunctionSummary
    event: Event
    may: int
    must: int


class Walk:
    """Conditions flow from callers to callees, so the cost does not depend on the number of routes."""

    def __init__(self, session: Session, starts: Sequence[Start], *, in_region: bool = False) -> None:
        self._session, self._logic, self._in_region = session, session.logic, in_region
        self._starts = [(start, call_graph.part_of(session, start.summary, start.events)) for start in starts]
        self._nodes: dict[FunctionSummary, Node] = {}
        self._conditions: dict[FunctionSummary, tuple[int, int]] = {}
        self._routes: dict[int, dict[FunctionSummary, Route | None]] = {}
        self._direct = {id(event) for start in starts for event in start.events}
        self.sites: dict[Place, list[Hit]] = {}
        self.gaps: dict[Gap, list[Hit]] = {}
        """Unresolved calls, and uses of what a budget cut."""
        self.writes: list[Hit] = []
        self._replay_leads: set[FunctionSummary] = set()
        self._differentiates = False
        for start, node in self._starts:
            self._pass_on(node, start.when, start.when)
            self._collect(start.summary, node, start.when, start.when)
        order = self._callers_first()
        passed: dict[FunctionSummary, tuple[int, int]] = {}
        while passed != self._conditions:
            for summary in order:
                if (now := self._conditions.get(summary)) is not None and now != passed.get(summary):
                    passed[summary] = now
                    self._pass_on(self._nodes[summary], *now)
        for summary in order:
            self._collect(summary, self._nodes[summary], *self._conditions[summary])
        if not self._differentiates:
            self._drop_backward_code()
        self.summaries = [*(start.summary for start in starts), *order]

    def _callers_first(self) -> list[FunctionSummary]:
        finished, nodes = [], self._nodes
        stack = [(each, False) for each in self._conditions]
        while stack:
            summary, is_done = stack.pop()
            if is_done:
                finished.append(summary)
            elif summary not in nodes:
                node = nodes[summary] = call_graph.node_of(self._session, summary, in_region=self._in_region)
                stack.append((summary, True))
                stack += [(callee, False) for _, callee in node.calls if callee not in nodes]
        return finished[::-1]

    def _pass_on(self, node: Node, entered: int, surely_entered: int) -> None:
        both, either, conditions = self._logic.both, self._logic.either, self._conditions
        for (may, must), callees in node.callees.items():
            now = both(entered, may), both(surely_entered, must)
            for callee in callees:
                if (before := conditions.setdefault(callee, now)) != now:
                    conditions[callee] = either(before[0], now[0]), either(before[1], now[1])

    def _collect(self, summary: FunctionSummary, node: Node, entered: int, surely_entered: int) -> None:
        both = self._logic.both
        for event, described in node.leaves:
            hit = Hit(summary, event, both(entered, event.may), both(surely_entered, event.must))
            if isinstance(described, Place):
                self.sites.setdefault(described, []).append(hit)
            elif hit.may == NEVER:
                continue
            elif described is not None:
                self.gaps.setdefault(described, []).append(hit)
            elif type(event) is WriteEvent:
                self.writes.append(hit)
            elif type(event) is ReplayEvent:
                self._replay_leads.add(summary)
            elif type(event) is BackwardEvent:
                self._differentiates = True

    def _drop_backward_code(self) -> None:
        both, forward = self._logic.both, self._logic.negate(self._logic.differentiating)

        def kept(hits: list[Hit]) -> list[Hit]:
            return [hit for hit in hits if not hit.may or both(hit.may, forward)]

        self.writes = kept(self.writes)
        self.gaps = {gap: found for gap, hits in self.gaps.items() if (found := kept(hits))}
        self.sites = {place: found for place, hits in self.sites.items() if (found := kept(hits))}

    def replay_leads(self) -> tuple[Lead, ...]:
        """The functions that the replay rules look into, and those that call them."""
        direct = self._replay_leads
        nodes = [*self._nodes.items(), *((start.summary, node) for start, node in self._starts)] if direct else []
        callers = {caller for caller, node in nodes if not all(map(direct.isdisjoint, node.callees.values()))}
        leads = {Lead(each.module.path, each.function, each in callers) for each in direct | callers if each.definition}
        return tuple(sorted(leads))

    def conditions(self) -> set[int]:
        groups = [*self.sites.values(), *self.gaps.values(), self.writes]
        return {each for hits in groups for hit in hits for each in (hit.may, hit.must)}

    def route(self, hits: Sequence[Hit], wanted: int) -> Route:
        """The shortest route to one of `hits` that is open when `wanted` holds."""
        if wanted not in self._routes:
            self._routes[wanted] = self._shortest(lambda event, may: self._logic.both(may, wanted) != NEVER)
        routes = self._routes[wanted]
        found = [
            Route(None if id(hit.event) in self._direct else routes[hit.summary], hit.summary, hit.event)
            for hit in hits
            if self._logic.both(hit.may, wanted) and (id(hit.event) in self._direct or hit.summary in routes)
        ]
        if not found and wanted != ALWAYS:
            return self.route(hits, ALWAYS)
        fewest = min(each.length for each in found)
        return min((each for each in found if each.length == fewest), key=lambda each: each.places)

    def _shortest(self, is_open: Callable[[Call, int], bool]) -> dict[FunctionSummary, Route | None]:
        routes: dict[FunctionSummary, Route | None] = {}
        queue: list[tuple[FunctionSummary, Node, int, Route | None]]
        queue = [(start.summary, node, start.when, None) for start, node in self._starts]
        for summary, node, entered, route in queue:
            for event, callee in node.calls:
                if callee not in routes and is_open(event, self._logic.both(entered, event.may)):
                    routes[callee] = longer = route if summary.is_caller else Route(route, summary, event)
                    queue.append((callee, self._nodes[callee], self._conditions[callee][0], longer))
        return routes

    def site(self, place: Place, hits: Sequence[Hit], route: Route) -> Site:
        sure, event = max(
            ((self._certainty(hit), hit.event) for hit in hits if type(hit.event) is SiteEvent),
            key=lambda pair: (pair[0], pair[1].api),
        )
        value = event.described
        if value and (trail := route.trail()):
            value += f": {trail}"
        return Site(place, event.kind, event.api, Certainty(sure), False, event.fix, value)

    def _certainty(self, hit: Hit) -> int:
        """Below a guess nothing is certain, since the arguments may be meant for another function."""
        if certainty(hit) < Certainty.CERTAIN or id(hit.event) in self._direct or hit.summary in self._shown:
            return certainty(hit)
        return Certainty.LIKELY

    @cached_property
    def _shown(self) -> dict[FunctionSummary, Route | None]:
        return self._shortest(lambda event, may: not event.is_guess)


def live_hits(hits: Sequence[Hit], theory: Theory) -> list[Hit]:
    """Those that can happen. A faint one counts only where there is no other."""
    live = [hit for hit in hits if theory.allows(hit.may)]
    return [hit for hit in live if certainty(hit) >= Certainty.LIKELY] or live


def certainty(hit: Hit) -> int:
    assert type(hit.event) is SiteEvent
    return hit.event.certainty
