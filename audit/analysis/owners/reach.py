"""Works out when each site below an owner can run, and by which route."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain, count
from typing import NamedTuple

from audit.analysis.domain.conditions import NEVER
from audit.analysis.owners import call_graph, leads
from audit.analysis.owners.call_graph import Conditions, Gap, LateCalls, Node
from audit.analysis.owners.feasibility import Theory
from audit.analysis.owners.routes import Route
from audit.analysis.state.events import (
    BackwardEvent,
    Call,
    Event,
    FunctionSummary,
    ReplayEvent,
    SiteEvent,
    StateEvent,
    WriteEvent,
)
from audit.analysis.state.session import Session
from audit.facts import Certainty, Lead, Place, Site
from audit.settings import Mode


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

    def __init__(
        self,
        session: Session,
        starts: Sequence[Start],
        assumed: int,
        *,
        in_region: bool = False,
        late_calls: LateCalls | None = None,
    ) -> None:
        """`assumed` is that the owner's mode is in force, and what that mode assumes.

        `late_calls` are those of the owner's earlier walks, which share its budgets.
        """
        self._session, self._logic, self._in_region = session, session.logic, in_region
        self._assumed, self._unconfigured = assumed, session.in_force(Mode())
        self._nodes: dict[FunctionSummary, list[Node]] = {}
        """A summary's own, and then one for each group of its late calls that can be made."""
        self._conditions: dict[FunctionSummary, Conditions] = {}
        self._routes: dict[int, dict[FunctionSummary, Route | None]] = {}
        self._entries = [(start, [call_graph.part_of(start.summary, start.events)]) for start in starts]
        self._direct = {id(event) for start in starts for event in start.events}
        self.sites: dict[Place, list[Hit]] = {}
        self.unconfigured_sites: dict[Place, list[Hit]] = {}
        """As they would be without the mode. None is looked for behind a late call that the mode rules out."""
        self.gaps: dict[Gap, list[Hit]] = {}
        """Unresolved calls, and uses of what a budget cut."""
        self.writes: list[Hit] = []
        self._replay_leads: set[FunctionSummary] = set()
        self._state: set[leads.StateWrite] = set()
        self._differentiates = False
        self._late_calls = late_calls or LateCalls(session)
        self._propagate()
        for start, nodes in self._entries:
            self._collect(start.summary, nodes, start.when, start.when)
        for summary, nodes in self._nodes.items():
            self._collect(summary, nodes, *self._conditions[summary])
        if not self._differentiates:
            self._drop_backward_code()
        self.summaries = [*(start.summary for start in starts), *self._nodes]

    def _propagate(self) -> None:
        """Callers go before their callees, so that only a late call can lead to a summary again."""
        session, logic, changed = self._session, self._logic, []
        for start, nodes in self._entries:
            when = logic.both(start.when, logic.either(self._assumed, self._unconfigured))
            changed += self._pass_on(start.summary, nodes, when, when)
        queue: list[tuple[int, int, FunctionSummary]] = []
        waiting, turns = set(), count()
        while changed or queue:
            for each in changed:
                if each not in waiting:
                    waiting.add(each)
                    heappush(queue, (-call_graph.height(session, each), next(turns), each))
            summary = heappop(queue)[-1]
            waiting.remove(summary)
            if summary not in self._nodes:
                self._nodes[summary] = [call_graph.node_of(session, summary, in_region=self._in_region)]
            changed = self._pass_on(summary, self._nodes[summary], *self._conditions[summary])

    def _pass_on(
        self, summary: FunctionSummary, nodes: list[Node], entered: int, surely_entered: int
    ) -> list[FunctionSummary]:
        """Return the callees whose conditions that has changed."""
        both, either, conditions, changed = self._logic.both, self._logic.either, self._conditions, []
        if nodes[0].late_calls:
            live = [when for when in nodes[0].late_calls if both(both(entered, self._assumed), when[0]) != NEVER]
            nodes[1:] = [self._late_calls.of(summary, nodes[0], when) for when in live]
        for node in nodes:
            for (may, must), callees in node.callees.items():
                now = both(entered, may), both(surely_entered, must)
                for callee in callees:
                    if (before := conditions.get(callee)) != now:
                        after = (either(before[0], now[0]), either(before[1], now[1])) if before else now
                        if after != before:
                            conditions[callee] = after
                            changed.append(callee)
        return changed

    def _collect(self, summary: FunctionSummary, nodes: list[Node], entered: int, surely_entered: int) -> None:
        both = self._logic.both
        may, must = both(entered, self._assumed), both(surely_entered, self._assumed)
        for event, described in chain.from_iterable(node.leaves for node in nodes):
            hit = Hit(summary, event, both(may, event.may), both(must, event.must))
            if isinstance(described, Place):
                self.sites.setdefault(described, []).append(hit)
                if self._assumed != self._unconfigured:
                    when = both(both(entered, self._unconfigured), event.may)
                    self.unconfigured_sites.setdefault(described, []).append(Hit(summary, event, when, NEVER))
            elif hit.may == NEVER:
                continue
            elif described is not None:
                self.gaps.setdefault(described, []).append(hit)
            elif type(event) is WriteEvent:
                self.writes.append(hit)
            elif type(event) is ReplayEvent:
                self._replay_leads.add(summary)
            elif type(event) is StateEvent:
                self._state.add((summary, event.name, event.advances))
            elif type(event) is BackwardEvent:
                self._differentiates = True

    def _drop_backward_code(self) -> None:
        both, forward = self._logic.both, self._logic.negate(self._logic.differentiating)

        def kept(hits: list[Hit]) -> list[Hit]:
            return [hit for hit in hits if not hit.may or both(hit.may, forward)]

        self.writes = kept(self.writes)
        self.gaps = {gap: found for gap, hits in self.gaps.items() if (found := kept(hits))}
        self.sites = {place: found for place, hits in self.sites.items() if (found := kept(hits))}
        self.unconfigured_sites = {place: kept(hits) for place, hits in self.unconfigured_sites.items()}

    def replay_leads(self) -> Iterator[Lead]:
        starts = [(start.summary, nodes) for start, nodes in self._entries]
        return leads.choose(starts, self._nodes.items(), self._replay_leads, self._state)

    def conditions(self) -> set[int]:
        groups = [*self.sites.values(), *self.unconfigured_sites.values(), *self.gaps.values(), self.writes]
        return {each for hits in groups for hit in hits for each in (hit.may, hit.must)}

    def cleared_route(self, hits: Sequence[Hit]) -> Route:
        """To one of `unconfigured_sites`."""
        route = self._route(hits, self._unconfigured)
        assert route is not None
        return route

    def route(self, hits: Sequence[Hit], wanted: int) -> Route:
        """The shortest route to one of `hits` that is open when `wanted` holds, or else at all."""
        route = self._route(hits, self._logic.both(wanted, self._assumed)) or self._route(hits, self._assumed)
        assert route is not None
        return route

    def _route(self, hits: Sequence[Hit], wanted: int) -> Route | None:
        if not any(self._logic.both(hit.may, wanted) for hit in hits):
            return None
        if wanted not in self._routes:
            self._routes[wanted] = self._shortest(lambda event, may: self._logic.both(may, wanted) != NEVER)
        routes = self._routes[wanted]
        found = [
            Route(None if id(hit.event) in self._direct else routes[hit.summary], hit.summary, hit.event)
            for hit in hits
            if self._logic.both(hit.may, wanted) and (id(hit.event) in self._direct or hit.summary in routes)
        ]
        fewest = min((each.length for each in found), default=0)
        return min((each for each in found if each.length == fewest), key=lambda each: each.places, default=None)

    def _shortest(self, is_open: Callable[[Call, int], bool]) -> dict[FunctionSummary, Route | None]:
        routes: dict[FunctionSummary, Route | None] = {}
        queue: list[tuple[FunctionSummary, list[Node], int, Route | None]]
        queue = [(start.summary, nodes, start.when, None) for start, nodes in self._entries]
        for summary, nodes, entered, route in queue:
            for event, callee in chain.from_iterable(node.calls for node in nodes):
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
