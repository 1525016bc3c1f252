"""What was found by starting from one file, and how the files' findings add up."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from audit.facts import (
    CaptureStart,
    Certainty,
    Does,
    Guard,
    Life,
    LimitHit,
    Owner,
    Place,
    Problem,
    Reach,
    Site,
    UnresolvedCall,
)

Gap = TypeVar("Gap", UnresolvedCall, LimitHit)


class Unit(msgspec.Struct):
    definitions: dict[str, tuple[str, ...]] = {}
    annotated: list[str] = []
    sites: list[Site] = []
    starts: list[CaptureStart] = []
    inner_sites: list[Site] = []
    inner_starts: list[CaptureStart] = []
    """Found by running a private function on unknown arguments, so they yield to what its callers show."""
    guards: list[Guard] = []
    gate_calls: list[Place] = []
    owners: list[Owner] = []
    uncalled_regions: list[Owner] = []
    """Found by running a region's function on unknown arguments."""
    lives: list[Life] = []
    settled: list[str] = []
    """The functions whose regions a trace has decided, so that running them on unknown arguments adds nothing."""
    unsettled: list[str] = []
    followed: list[str] = []
    """The functions whose regions a trace has run to the last call."""
    recorded: list[str] = []
    """The functions that a program's trace has run under capture."""
    lead_lives: list[Life] = []
    """Of the leads of the other regions, each alone. They yield to what a program shows."""
    trace_limits: list[LimitHit] = []
    """In the part for the trace of one root or kernel: where it was cut."""
    trace_reaches: list[Reach] = []
    """And the sites that it surely ran."""
    trace_is_too_long: bool = False
    matched: list[str] = []
    problems: list[Problem] = []

    @contextlib.contextmanager
    def reporting_failure(self, path: str, name: str) -> Iterator[None]:
        """One function that can't be analysed fails the run, but not the analysis of the others."""
        try:
            yield
        except RecursionError:
            self.problems.append(Problem(path, f"`{name}` nests calls or expressions too deeply to analyse"))
        except Exception as error:
            self.problems.append(Problem(path, f"the auditor failed on `{name}`, which is its own bug: {error!r}"))


def _surest_first(site: Site) -> tuple[Place, int, str, str, str, str]:
    return site.place, -site.certainty, site.kind, site.api, site.value, site.fix


def one_per_place(sites: Iterable[Site]) -> dict[Place, Site]:
    merged = {}
    for place, group in groupby(sorted(sites, key=_surest_first), key=lambda site: site.place):
        first, *others = group
        # A faint possibility does not take the guard from a site that is otherwise sure.
        floor = min(first.certainty, Certainty.LIKELY)
        guarded = first.guarded and all(each.guarded for each in others if each.certainty >= floor)
        merged[place] = first if guarded == first.guarded else replace(first, guarded=False)
    return merged


def merge_sites(units: Sequence[Unit], owners: Sequence[Owner], audited: set[str]) -> tuple[Site, ...]:
    reached = [reach.site for owner in owners for reach in owner.reaches]
    sites = one_per_place([*(site for unit in units for site in unit.sites), *reached])
    for place, site in one_per_place(site for unit in units for site in unit.inner_sites).items():
        if place not in sites:
            sites[place] = site if site.certainty is Certainty.CERTAIN else replace(site, certainty=Certainty.POSSIBLE)
    return tuple(sites[place] for place in sorted(sites) if place.path in audited)


def merge_starts(units: Sequence[Unit], audited: set[str]) -> tuple[CaptureStart, ...]:
    gated: dict[Place, bool] = {}
    for starts in (
        [each for unit in units for each in unit.inner_starts],
        [each for unit in units for each in unit.starts],
    ):
        ungated = {start.place for start in starts if not start.gated}
        gated.update({start.place: start.place not in ungated for start in starts})
    return tuple(CaptureStart(place, gated[place]) for place in sorted(gated) if place.path in audited)


def with_reaches(owner: Owner, traced: Iterable[Reach]) -> Owner:
    """A trace adds only the sites on lines of which the summaries have nothing to say."""
    judged: list[Site | UnresolvedCall | LimitHit] = [*owner.cleared, *owner.unresolved, *owner.limits]
    judged += [each.site for each in owner.reaches]
    lines = {(place.path, place.line) for place in (*owner.guarded, *(each.place for each in judged))}
    new = {each.site.place: each for each in traced if (each.site.place.path, each.site.place.line) not in lines}
    return replace(owner, reaches=tuple(sorted([*owner.reaches, *new.values()], key=lambda each: each.site.place)))


def settled_functions(units: Sequence[Unit]) -> set[str]:
    return {name for unit in units for name in unit.settled} - {name for unit in units for name in unit.unsettled}


def merge_lives(units: Sequence[Unit]) -> tuple[Life, ...]:
    """Where a program is seen to use a graph, no other order of calls is tried."""
    lives = [life for unit in units for life in unit.lives]
    seen = settled_functions(units).union(*(unit.followed for unit in units))
    recorded = {name for unit in units for name in unit.recorded}
    alone = (life for unit in units for life in unit.lead_lives)
    lives += [life for life in alone if life.owner not in seen and life.place.name not in recorded]
    driven = {
        life.place for life in lives if life.is_driven and any(each.does is Does.REPLAYS for each in life.effects)
    }
    return tuple(dict.fromkeys(life for life in lives if life.is_driven or life.place not in driven))


def merge_owners(units: Sequence[Unit]) -> tuple[Owner, ...]:
    pieces: dict[tuple[str, str], list[Owner]] = {}
    for owner in (owner for unit in units for owner in unit.owners):
        pieces.setdefault((owner.name, owner.kind), []).append(owner)
    called = set(pieces)
    settled = settled_functions(units)
    for owner in (owner for unit in units for owner in unit.uncalled_regions if owner.name not in settled):
        # What a region's function is given is resolved where it is called.
        key = owner.name, owner.kind
        pieces.setdefault(key, []).append(replace(owner, unresolved=(), limits=()) if key in called else owner)
    return tuple(_combine(pieces[key]) for key in sorted(pieces))


def _combine(pieces: list[Owner]) -> Owner:
    if len(pieces) == 1:
        return pieces[0]
    reaches: dict[Place, Reach] = {}
    for reach in sorted((each for piece in pieces for each in piece.reaches), key=_worst_first):
        reaches.setdefault(reach.site.place, reach)
    cleared = one_per_place(site for piece in pieces for site in piece.cleared if site.place not in reaches)
    return replace(
        min(pieces, key=lambda piece: piece.place),
        reaches=tuple(reaches[place] for place in sorted(reaches)),
        guarded=tuple(sorted({place for piece in pieces for place in piece.guarded} - reaches.keys())),
        cleared=tuple(cleared.values()),
        unresolved=_by_shortest_route(call for piece in pieces for call in piece.unresolved),
        limits=_by_shortest_route(hit for piece in pieces for hit in piece.limits),
        has_gaps=any(piece.has_gaps for piece in pieces),
        roots=tuple(sorted({root for piece in pieces for root in piece.roots})),
    )


def _by_shortest_route(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    longest_first = sorted(gaps, key=lambda gap: (len(gap.route), gap.route), reverse=True)
    return tuple(sorted({replace(gap, route=()): gap for gap in longest_first}.values()))


def _worst_first(reach: Reach) -> tuple[object, ...]:
    is_faint = reach.site.certainty is Certainty.POSSIBLE
    return is_faint, reach.warm_up, -reach.site.certainty, len(reach.route), reach.route, _surest_first(reach.site)
