"""Plants a wait in each owner, directly and through a helper."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import libcst as cst

from audit.facts import Owner, Place
from audit.fixes.source import Source, Splice
from audit.mutate.mutant import Attempts, Mutant, Skipped, Subject

_WAIT = "import cupy as _mutant_cupy; _mutant_cupy.cuda.Device().synchronize()"
_USUAL_ENTRY_POINTS = ("execute", "forward", "__call__", "prepare")


class Spot(NamedTuple):
    source: Source
    place: Place
    plant: Callable[[str], Splice]
    """Adds a statement there."""

    def helper(self, name: str) -> str:
        """A name for a new function that only this spot calls."""
        return f"_mutant_{name}_{self.place.line}"


def plant_sync(subject: Subject) -> Attempts:
    captured = {owner.name for owner in subject.review.facts.owners if owner.captured}
    for owner in subject.review.facts.owners:
        if (owner.kind == "tracked" and owner.name in captured) or (owner.kind == "kernel" and not owner.entry_points):
            continue
        spot = spot_in(subject, owner)
        if spot is None:
            yield Skipped("plant-sync", owner.name, "it has no body to plant in")
            continue
        if leaves_capture(subject, owner, spot):
            yield Skipped("plant-sync", owner.name, "a configured guard or exit covers its whole body")
            continue
        rule = "sync-in-capture" if owner.captured else "unreviewed-sync"
        name = spot.helper("helper")
        direct = (spot.plant(_WAIT),)
        helper = (spot.plant(f"{name}()"), spot.source.extend_module(f"def {name}(): {_WAIT}"))
        yield Mutant("plant-sync", owner.name, rule, spot.place.name, owner.name, direct, batch="wait")
        yield Mutant(
            "plant-in-helper", owner.name, rule, f"{spot.source.path}::{name}", owner.name, helper, batch="helper"
        )


def spot_in(subject: Subject, owner: Owner) -> Spot | None:
    entry_points = sorted(owner.entry_points, key=lambda at: at.function.rpartition(".")[2] not in _USUAL_ENTRY_POINTS)
    for place in entry_points if owner.kind == "kernel" else [owner.place]:
        source = subject.sources[place.path]
        if function := source.function_named_at(place):
            return Spot(source, place, partial(source.prepend, function.body))
        block = source.around(place, cst.With)
        if block and source.span(place)[1] <= source.span(block.items[-1])[1]:
            return Spot(source, place, partial(source.prepend, block.body))
        begin = source.around(place, cst.BaseSmallStatement)
        if begin and owner.kind == "region" and "begin" in source.code(place).partition("(")[0].lower():
            return Spot(source, place, partial(_after, source, begin))
    return None


def _after(source: Source, first: cst.BaseSmallStatement, statement: str) -> Splice:
    return source.replace(first, f"{source.code(first).rstrip('; ')}; {statement}")


def leaves_capture(subject: Subject, owner: Owner, spot: Spot) -> bool:
    allowlist = subject.review.allowlist
    modes = [root.mode for root in allowlist.roots] + [declaration.mode for declaration in allowlist.declarations]
    if not any(mode.exits or mode.guards for mode in modes):
        return False
    mutated = (
        each
        for each in subject.analyse((spot.plant(_WAIT),)).owners
        if (each.name, each.kind) == (owner.name, owner.kind)
    )
    return any(len(each.cleared) > len(owner.cleared) for each in mutated)
