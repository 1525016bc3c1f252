"""Builds an owner from the code that it starts: what it reaches, under which conditions, and what stays unresolved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.values import Value
from audit.analysis.engine.syntax import branching
from audit.analysis.inference import usage
from audit.analysis.owners import reach
from audit.analysis.owners.call_graph import TOTALS, Gap, LateCalls
from audit.analysis.owners.feasibility import Theory
from audit.analysis.owners.proof import Prover
from audit.analysis.owners.reach import Start, Walk
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.events import TOO_DEEP, CutObject, CutPatch, FunctionSummary
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.facts import Certainty, Lead, LimitHit, Owner, Place, Reach, UnresolvedCall
from audit.names import is_installed
from audit.settings import Mode
from audit.source import tree
from audit.source.snippets import lower_snippet

_STEPS_PER_FUNCTION = 60
"""About what a trace spends on one, with the constructors that it has to run first."""


def assumed(session: Session, mode: Mode, module: Module, kernel: Value | None = None) -> int:
    """That the mode is in force, and what it assumes about any `self` and about a kernel's own."""
    frame = Frame(session, module, "<assumption>")
    for text in mode.assume:
        for env in ({}, {"self": kernel} if kernel else {}):
            frame.state.locals = env
            true, _ = branching.split(frame, lower_snippet(text))
            # One that is false as written here, where its names may mean something else, clears nothing.
            frame.state.path = true.path or frame.state.path or ALWAYS
    return frame.logic.both(frame.logic.may(frame.state.path), session.in_force(mode))


def start_of(session: Session, summary: FunctionSummary, valid: int = ALWAYS) -> Start:
    """An entry point that raises whenever it is captured has not been guarded, only broken."""
    logic = session.logic
    always_raises = summary.returns != NEVER and logic.both(summary.returns, logic.capturing) == NEVER
    return Start(summary, summary.events, valid if always_raises else logic.both(valid, logic.capturing))


def build(
    session: Session,
    name: str,
    kind: Literal["kernel", "root", "region", "tracked"],
    place: Place,
    walk: Walk,
    theory: Theory,
    prover: Prover | None = None,
) -> Owner:
    logic = session.logic
    reaches, guarded, cleared = [], [], []
    for site_place, hits in sorted(walk.sites.items()):
        live = reach.live_hits(hits, theory)
        if not live:
            if unconfigured := reach.live_hits(walk.unconfigured_sites.get(site_place, ()), theory):
                cleared.append(walk.site(site_place, unconfigured, walk.cleared_route(unconfigured)))
            else:
                guarded.append(site_place)
            continue
        may = logic.any_of(hit.may for hit in live)
        is_warm_up = not theory.allows(may, logic.negate(logic.cold))
        finding = prover.prove(may, logic.any_of(hit.must for hit in live)) if prover else None
        wanted = logic.both(finding.missed if finding else ALWAYS, ALWAYS if is_warm_up else logic.negate(logic.cold))
        is_keyed = is_warm_up and theory.allows(may, logic.negate(logic.unkeyed))
        route = walk.route(live, wanted)
        proof, state = (finding.proof, finding.state) if finding else (None, "")
        reaches.append(Reach(walk.site(site_place, live, route), route.places, is_warm_up, proof, state, is_keyed))
    gaps = _gaps(session, place, walk, theory, prover.undeclined if prover else ALWAYS)
    named = {each.site.place for each in reaches if each.site.certainty >= Certainty.LIKELY}
    tests = {each.place(test) for each in walk.summaries if session.modes for test in each.guards}
    is_large = len({each.definition for each in walk.summaries}) * _STEPS_PER_FUNCTION > session.limits.trace_entry
    leads, skips_leads = _leads(walk, kind, place), is_large and kind == "region"
    return Owner(
        name,
        kind,
        place,
        kind != "tracked",
        tuple(reaches),
        tuple(guarded),
        tuple(cleared),
        tuple(sorted(each for each in gaps if type(each) is UnresolvedCall)),
        limits=tuple(sorted(each for each in gaps if type(each) is LimitHit and each.place not in named)),
        configured_guards=tuple(sorted(tests)),
        is_large=is_large,
        replay_leads=() if skips_leads else tuple(sorted(set(leads))),
        has_skipped_leads=skips_leads and any(leads),
        has_gaps=any(not isinstance(gap, UnresolvedCall) or gap.kind == "unknown" for gap in walk.gaps),
    )


def _gaps(session: Session, owner: Place, walk: Walk, theory: Theory, undeclined: int) -> list[Gap]:
    gaps: list[Gap] = []
    used_up = set()
    for gap, hits in walk.gaps.items():
        # A site past a cut would need an entry even in a kernel that declines.
        live = [hit for hit in hits if theory.allows(hit.may, ALWAYS if type(gap) is LimitHit else undeclined)]
        if live and type(gap) is LimitHit and gap.budget in TOTALS:
            used_up.add(gap.budget)
        elif live:
            gaps.append(replace(gap, route=walk.route(live, undeclined).places))
    noted = session.memo.noted()
    gaps += [
        LimitHit(each.cls.place, each.budget, (owner, each.cls.place), True)
        for each in noted
        if type(each) is CutObject
    ]
    patches = [(_place_of(each.setter), each.budget) for each in noted if type(each) is CutPatch]
    gaps += [LimitHit(place, budget, (owner, place)) for place, budget in patches]
    if TOO_DEEP in noted and not any(getattr(each, "budget", "") == "call_depth" for each in gaps):
        used_up.add("call_depth")
    return [*gaps, *(LimitHit(owner, budget, (owner,)) for budget in used_up)]


def _leads(walk: Walk, kind: str, place: Place) -> Iterator[Lead]:
    leads = walk.replay_leads() if kind != "tracked" else iter(())
    if kind != "region":
        return leads
    # Only a part of a region's own function is captured. What a package does depends too much on how it is set up.
    own = place.path, place.function
    return (each for each in leads if (each.path, each.function) != own and not is_installed(each.path))


def of_starts(
    session: Session,
    name: str,
    kind: Literal["root", "region", "tracked"],
    place: Place,
    starts: Sequence[Start],
    assumption: int,
    late_calls: LateCalls | None = None,
) -> Owner:
    walk = Walk(session, starts, assumption, in_region=kind == "region", late_calls=late_calls)
    return build(session, name, kind, place, walk, Theory(session, walk.conditions()))


def _place_of(setter: Definition | Module) -> Place:
    if isinstance(setter, Definition):
        return setter.place
    body = setter.summary.body
    nodes = [*usage.calls_to(body, "setattr"), *(each for each in tree.walk(body) if isinstance(each, tree.Spanned))]
    return setter.place(nodes[0].start, nodes[0].end, "<module>")
