"""Turns what a trace saw into facts: the owners of its captures, and the life of each graph."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.tracing.first_calls import fills_cache
from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.machine import At, Event, Gap, Hazard, Machine
from audit.analysis.tracing.recording import effects
from audit.facts import Certainty, Life, LimitHit, Owner, Place, Reach, Site, UnresolvedCall

# The compiler makes constants of uploads, and handles what capture refuses in its own way.
_SPLITTING = ("sync", "d2h", "dynamic-shape")


class _Hit(NamedTuple):
    event: Event
    route: tuple[Place, ...]


class Traced:
    def __init__(self) -> None:
        self.owners: list[Owner] = []
        self.partial_owners: list[Owner] = []
        """Of the captures that summaries have to decide. These only add sites."""
        self.lives: list[Life] = []
        self.settled: set[str] = set()
        """The functions on the way to a capture of which a trace knew all that matters."""
        self.unsettled: set[str] = set()
        self.followed: set[str] = set()
        """Those on the way to one in which every call was known, and those on the way to any other."""
        self.unfollowed: set[str] = set()
        self.recorded: set[str] = set()
        """The functions that have run in a capture which was then replayed."""
        self.limits: list[LimitHit] = []
        """Of a root or a kernel."""
        self.sure_reaches: list[Reach] = []
        """Also theirs: the sites that run whatever they are given."""
        self.is_too_long = False

    def note_cuts(self, m: Machine, entry: Place) -> None:
        """The replay rules have not seen all of a program that was cut, so it fails the check."""
        budgets = sorted(m.cuts)
        place = (m.graphs[-1].wrapped or m.graphs[-1].start).own().place() if m.graphs else entry
        if budgets:
            limits = tuple(LimitHit(place, each, (place,)) for each in budgets)
            self.owners.append(Owner(place.name, "region", place, True, (), (), (), (), limits=limits, has_gaps=True))

    def add(self, m: Machine, is_whole: bool) -> None:
        events: dict[Graph, list[Event]] = {graph: [] for graph in m.graphs}
        self.is_too_long |= m.budget == "trace_entry" and m.steps > m.step_limit
        for event in m.events:
            if not event.is_failing:
                events[event.graph].append(event)
        for graph, own in events.items():
            steps = (graph.wrapped or graph.start).steps()
            if graph.maker != "caller" and any(step.frame.module.is_project for step in steps):
                is_settled = _is_settled(m, graph, own, is_whole)
                (self.settled if is_settled else self.unsettled).update(step.place().name for step in steps)
                is_followed = graph.ended is not None and not any(map(_is_blind, own))
                (self.followed if is_followed else self.unfollowed).update(step.place().name for step in steps)
                self.recorded.update(each.name for each in graph.ran if graph.replays)
                owners = self.owners if is_settled else self.partial_owners
                owners += (
                    [] if m.passed_gate or m.is_lost or "trace_depth" in m.cuts else _owners(m, graph, own, is_settled)
                )
            if graph.maker == "caller" and not m.is_shallow and not m.is_lost:
                self.sure_reaches += _sure_reaches(m, graph)
            if graph.ended is not None and (life := _life(m, graph)).effects:
                self.lives.append(life)


def _is_blind(event: Event) -> bool:
    """It may lead to code of the project's that only the summaries can find."""
    return type(event.what) is Gap and event.what.kind in ("outside", "limit")


def _is_settled(m: Machine, graph: Graph, events: list[Event], is_whole: bool) -> bool:
    """If not, function summaries decide, which hold for any caller."""
    gaps = [event for event in events if type(event.what) is Gap and event.at.own().frame is event.at.frame]
    # What a trace can't get through, summaries get through only in outline and far more slowly. The cut is reported.
    if m.graph is not None and m.graph.enters_package and m.steps > m.step_limit and not m.passed_gate:
        return not m.is_lost
    if graph.ended is None or m.passed_gate or m.is_lost or "trace_depth" in m.cuts or (gaps and m.settings.edges):
        return False
    if any(event.what.kind in ("outside", "limit") for event in gaps) and not graph.enters_package:
        return False
    # What is in doubt is the project's state, and summaries know far less of a package's than the trace does.
    if graph.enters_package:
        return not any(event.what.kind == "outside" for event in gaps)
    return is_whole and not graph.is_doubted and not m.is_doubted and not m.has_unread_importers()


def _sure_reaches(m: Machine, graph: Graph) -> list[Reach]:
    """Of an array that is only guessed, the summaries are the better judge."""
    sites: dict[Place, list[_Hit]] = {}
    for event in (each for each in m.events[: m.events_before_guess] if each.graph is graph and not each.is_failing):
        is_sure = _is_shown(event.what) and event.path.keys() <= {*graph.path, graph.token}
        if is_sure and m.tests.outcome(graph.token, event.path) is not False and (steps := event.at.steps()):
            route = tuple([step.place() for step in steps])
            sites.setdefault(route[-1], []).append(_Hit(event, route))
    return [_reach(m, graph, place, sites[place]) for place in sorted(sites)]


def _is_shown(what: Hazard | Gap) -> bool:
    """It is no transfer of a value that is merely unknown."""
    if not isinstance(what, Hazard):
        return False
    return what.certainty == Certainty.CERTAIN if what.kind == "h2d" else what.kind == "sync" or bool(what.value)


def _life(m: Machine, graph: Graph) -> Life:
    facts = effects.as_facts(graph)
    place = (graph.wrapped or graph.start).own().place()
    return Life(graph.owner or place.name, place, graph.maker, facts, m.is_driven)


def _owned(graph: Graph, at: At) -> tuple[At, tuple[Place, ...]]:
    """The innermost call of the project's that holds both the start of the capture and this, and the route from it."""
    steps, start = at.steps(), graph.start.steps()
    shared = [
        position
        for position, (ours, theirs) in enumerate(zip(steps, start, strict=False))
        if (ours.frame.twin or ours.frame) is (theirs.frame.twin or theirs.frame) and ours.frame.module.is_project
    ]
    if graph.wrapped is not None:
        inside = steps[len(start) :]
        return graph.wrapped, tuple([step.place() for step in (graph.wrapped, *inside)])
    first = shared[-1] if shared else 0
    return start[first] if shared else graph.start.own(), tuple([step.place() for step in steps[first:]])


def _owners(m: Machine, graph: Graph, events: list[Event], is_settled: bool) -> list[Owner]:
    groups: dict[str, tuple[Place, list[_Hit]]] = {}
    for event in events:
        owner, route = _owned(graph, event.at)
        if route:
            groups.setdefault(owner.place().name, (owner.place(), []))[1].append(_Hit(event, route))
    if not groups:
        place = (graph.wrapped or graph.start).own().place()
        groups[place.name] = place, []
    return [_owner(m, graph, place, hits, is_settled) for place, hits in groups.values()]


def _owner(m: Machine, graph: Graph, place: Place, hits: list[_Hit], is_settled: bool) -> Owner:
    is_compiled = graph.maker == "compiler"
    sites: dict[Place, list[_Hit]] = {}
    unfollowed: dict[Place, list[_Hit]] = {}
    unresolved, limits, guarded = set(), set(), set()
    for hit in hits:
        what, where = hit.event.what, hit.route[-1]
        if m.tests.outcome(graph.token, hit.event.path) is False:
            guarded.update([where] if type(what) is Hazard else [])
        elif isinstance(what, Hazard):
            if not is_compiled or what.kind in _SPLITTING:
                sites.setdefault(where, []).append(hit)
        elif what.kind == "limit":
            limits.add(LimitHit(where, what.detail, hit.route))
        else:
            kind = "unknown" if what.kind == "outside" else what.kind
            unresolved.add(UnresolvedCall(where, what.callee, kind, what.detail, hit.route))
            unfollowed.setdefault(where, []).append(hit)
    if is_settled:
        conditions = {where: _only_if(m, graph, found) for where, found in unfollowed.items()}
        unresolved = {replace(each, only_if=conditions[each.place]) for each in unresolved}
    else:
        unresolved, limits = set(), set()
    return Owner(
        place.name,
        "compiled" if is_compiled else "region",
        place,
        not is_compiled,
        tuple(_reach(m, graph, where, sites[where]) for where in sorted(sites)),
        tuple(sorted(guarded - sites.keys())),
        (),
        tuple({each.place: each for each in sorted(unresolved, reverse=True)}.values())[::-1],
        limits=tuple(sorted(limits)),
        has_gaps=bool(unresolved or limits),
    )


def _reach(m: Machine, graph: Graph, place: Place, hits: list[_Hit]) -> Reach:
    hazards = [(hit.event.what, hit) for hit in hits if isinstance(hit.event.what, Hazard)]
    hazard, hit = min(hazards, key=lambda pair: (-pair[0].certainty, len(pair[1].route), pair[1].route))
    site = Site(place, hazard.kind, hazard.api, Certainty(hazard.certainty), False, hazard.fix, hazard.value)
    return Reach(
        site, hit.route, all(fills_cache(graph, each.event.at) for each in hits), only_if=_only_if(m, graph, hits)
    )


def _only_if(m: Machine, graph: Graph, hits: list[_Hit]) -> tuple[str, ...]:
    """The tests of settings that all these share. Where a setting has to have some value, the rest say little."""
    conditions = [
        [
            text
            for token, outcome in each.event.path.items()
            if token not in graph.path
            if (text := m.settings_tested.get(token, ("", ""))[not outcome])
        ]
        for each in hits
    ]
    chosen = [dict(text.split(" == ", 1) for text in each if " == '" in text) for each in conditions]
    settings = {
        name: sorted({each[name] for each in chosen}) for name in chosen[0] if all(name in each for each in chosen)
    }
    return tuple(
        f"{name} == {values[0]}" if len(values) == 1 else f"{name} in ({', '.join(values)})"
        for name, values in settings.items()
    ) or tuple(dict.fromkeys(text for text in conditions[0] if all(text in others for others in conditions)))
