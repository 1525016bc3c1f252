"""Works out when each site below an owner can run, and by which route."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.engine.calling import functions
from audit.analysis.owners.feasibility import Theory
from audit.analysis.owners.routes import Route
from audit.analysis.state.events import (
    CLOSED,
    BackwardEvent,
    Call,
    CallEvent,
    Event,
    FunctionSummary,
    LateCallEvent,
    LimitEvent,
    ReplayEvent,
    SiteEvent,
    UnresolvedEvent,
    WriteEvent,
)
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import Certainty, Lead, LimitHit, Place, Site, UnresolvedCall
from audit.source import tree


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
        self._starts = starts
        self._calls: dict[FunctionSummary, list[tuple[Event, FunctionSummary]]] = {}
        self._conditions: dict[FunctionSummary, tuple[int, int]] = {}
        self._routes: dict[int, dict[FunctionSummary, Route | None]] = {}
        self._direct = {id(event) for start in starts for event in start.events}
        self.sites: dict[Place, list[Hit]] = {}
        self.gaps: list[Hit] = []
        """Unresolved calls, and uses of what a budget cut."""
        self.writes: list[Hit] = []
        self._replay_leads: set[FunctionSummary] = set()
        self._differentiates = False
        for start in starts:
            self._pass_on(self._calls_in(start.events), start.when, start.when)
            self._collect(start.summary, start.events, start.when, start.when)
        order = self._callers_first()
        passed: dict[FunctionSummary, tuple[int, int]] = {}
        while any(passed.get(each) != self._conditions.get(each) for each in order):
            for summary in order:
                if (now := self._conditions.get(summary)) is not None and now != passed.get(summary):
                    passed[summary] = now
                    self._pass_on(self._calls[summary], *now)
        for summary in order:
            self._collect(summary, self._events(summary), *self._conditions[summary])
        if not self._differentiates:
            self._drop_backward_code()
        self.summaries = [*(start.summary for start in starts), *order]

    def _events(self, summary: FunctionSummary) -> Sequence[Event]:
        return [each for each in summary.events if each.region is not CLOSED] if self._in_region else summary.events

    def _calls_in(self, events: Sequence[Event]) -> list[tuple[Event, FunctionSummary]]:
        found: list[tuple[Event, FunctionSummary]] = []
        for event in events:
            if type(event) is CallEvent:
                found.append((event, event.callee))
            elif type(event) is LateCallEvent:
                callee = functions.summarise(
                    self._session, functions.CallContext(event.function, event.values, Purpose.MEGAMORPHIC)
                )
                found += [(event, callee)] if callee is not None and callee.events else []
        return found

    def _callers_first(self) -> list[FunctionSummary]:
        finished = []
        stack = [(each, False) for each in self._conditions]
        while stack:
            summary, is_done = stack.pop()
            if is_done:
                finished.append(summary)
            elif summary not in self._calls:
                calls = self._calls[summary] = self._calls_in(self._events(summary))
                stack.append((summary, True))
                stack += [(callee, False) for _, callee in calls if callee not in self._calls]
        return finished[::-1]

    def _pass_on(self, calls: list[tuple[Event, FunctionSummary]], entered: int, surely_entered: int) -> None:
        both, either, conditions = self._logic.both, self._logic.either, self._conditions
        for event, callee in calls:
            now = both(entered, event.may), both(surely_entered, event.must)
            before = conditions.get(callee, now)
            conditions[callee] = now if before == now else (either(before[0], now[0]), either(before[1], now[1]))

    def _collect(self, summary: FunctionSummary, events: Sequence[Event], entered: int, surely_entered: int) -> None:
        both = self._logic.both
        for event in events:
            if type(event) is BackwardEvent:
                self._differentiates |= both(entered, event.may) != NEVER
            elif type(event) is ReplayEvent:
                self._replay_leads.update([summary] if both(entered, event.may) != NEVER else [])
            elif type(event) in (SiteEvent, UnresolvedEvent, LimitEvent, WriteEvent):
                hit = Hit(summary, event, both(entered, event.may), both(surely_entered, event.must))
                if type(event) is SiteEvent:
                    self.sites.setdefault(summary.place(event.node), []).append(hit)
                elif hit.may:
                    (self.writes if type(event) is WriteEvent else self.gaps).append(hit)

    def _drop_backward_code(self) -> None:
        both, forward = self._logic.both, self._logic.negate(self._logic.differentiating)

        def kept(hits: list[Hit]) -> list[Hit]:
            return [hit for hit in hits if not hit.may or both(hit.may, forward)]

        self.gaps, self.writes = kept(self.gaps), kept(self.writes)
        self.sites = {place: found for place, hits in self.sites.items() if (found := kept(hits))}

    def replay_leads(self) -> tuple[Lead, ...]:
        """The functions that the replay rules look into, and those that call them."""
        direct = self._replay_leads
        calls = [*self._calls.items(), *((start.summary, self._calls_in(start.events)) for start in self._starts)]
        callers = {caller for caller, own in calls if any(callee in direct for _, callee in own)} if direct else set()
        leads = {Lead(each.module.path, each.function, each in callers) for each in direct | callers if each.definition}
        return tuple(sorted(leads))

    def conditions(self) -> set[int]:
        hits = [*(hit for group in self.sites.values() for hit in group), *self.gaps, *self.writes]
        return {each for hit in hits for each in (hit.may, hit.must)}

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

    def _shortest(self, is_open: Callable[[Event, int], bool]) -> dict[FunctionSummary, Route | None]:
        routes: dict[FunctionSummary, Route | None] = {}
        queue: list[tuple[FunctionSummary, list[tuple[Event, FunctionSummary]], int, Route | None]]
        queue = [(start.summary, self._calls_in(start.events), start.when, None) for start in self._starts]
        for summary, calls, entered, route in queue:
            for event, callee in calls:
                if callee not in routes and is_open(event, self._logic.both(entered, event.may)):
                    routes[callee] = longer = route if summary.is_caller else Route(route, summary, event)
                    queue.append((callee, self._calls[callee], self._conditions[callee][0], longer))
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
        return self._shortest(lambda event, may: not (isinstance(event, Call) and event.is_guess))


def live_hits(hits: Sequence[Hit], theory: Theory) -> list[Hit]:
    """Those that can happen. A faint one counts only where there is no other."""
    live = [hit for hit in hits if theory.allows(hit.may)]
    return [hit for hit in live if certainty(hit) >= Certainty.LIKELY] or live


def certainty(hit: Hit) -> int:
    assert type(hit.event) is SiteEvent
    return hit.event.certainty


def gaps(walk: Walk, hits: Sequence[Hit], wanted: int) -> Iterator[UnresolvedCall | LimitHit]:
    """One for each place and cause, with its shortest route."""
    groups: dict[UnresolvedCall | LimitHit, list[Hit]] = {}
    for hit in hits:
        groups.setdefault(_gap(hit.summary.place(hit.event.node), hit.event), []).append(hit)
    for gap, group in groups.items():
        yield replace(gap, route=walk.route(group, wanted).places)


def _gap(place: Place, event: Event) -> UnresolvedCall | LimitHit:
    if type(event) is LimitEvent:
        return LimitHit(place, event.budget)
    assert type(event) is UnresolvedEvent
    node = event.node
    callee = tree.sketch(node.callee) if type(node) is tree.Call else node.type if type(node) is tree.Opaque else "..."
    return UnresolvedCall(place, callee, event.kind, event.package)
