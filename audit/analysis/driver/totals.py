"""Adds up what each file gave."""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.owners import units
from audit.analysis.owners.units import Unit
from audit.facts import Facts, Guard, Owner, Place, Problem
from audit.names import is_installed, path_matches
from audit.settings import Settings
from audit.source.installed import Installed


def facts(settings: Settings, found: list[Unit], unreadable: list[Problem], installed: Installed) -> Facts:
    audited = set(settings.audited)
    owners = units.merge_owners(found)
    tests = [place for unit in found for owner in unit.owners for place in owner.configured_guards]
    definitions = {path: names for unit in found for path, names in unit.definitions.items()}
    shown = {place.path for owner in owners for place in _places_of(owner) if is_installed(place.path)}
    return Facts(
        sites=units.merge_sites(found, owners, audited),
        owners=owners,
        capture_starts=units.merge_starts(found, audited),
        guards=tuple(sorted({guard for unit in found for guard in unit.guards}.union(map(Guard, tests)))),
        gate_calls=tuple(sorted({place for unit in found for place in unit.gate_calls})),
        definitions=dict(sorted(definitions.items())),
        unmatched=_unmatched(settings, {name for unit in found for name in unit.matched}),
        problems=tuple(sorted({problem for unit in found for problem in unit.problems}.union(unreadable))),
        annotated=tuple(sorted({name for unit in found for name in unit.annotated})),
        lives=units.merge_lives(found),
        packages={path: installed.distribution(path) for path in sorted(shown)},
    )


def affected(readers: dict[str, Unit]) -> tuple[str, ...]:
    owners = {owner.place.path for unit in readers.values() for owner in (*unit.owners, *unit.uncalled_regions)}
    return tuple(sorted(owners.union(readers)))


def _unmatched(settings: Settings, matched: set[str]) -> tuple[str, ...]:
    """In a partial run, what could match in a file that was not audited is given the benefit of the doubt."""
    unseen = set(settings.importable) - set(settings.audited) if settings.partial else set()
    wanted = named_definitions(settings)
    for pattern in (*(root.function for root in settings.roots if root.function), *settings.tracked):
        if not any(path_matches(pattern.rpartition("::")[0], path) for path in unseen):
            wanted.append(pattern)
    anywhere = [
        *(root.decorator for root in settings.roots if root.decorator),
        *(each.name for each in settings.declarations),
    ]
    return tuple(sorted({*wanted, *(() if settings.partial else anywhere)} - matched))


def named_definitions(settings: Settings) -> list[str]:
    modes = [*(root.mode for root in settings.roots), *(each.mode for each in settings.declarations)]
    names = [settings.gate, *(root.context for root in settings.roots)]
    names += [name for mode in modes for name in (*mode.guards, *mode.exits)]
    names += [name for edge in settings.edges for name in (edge.caller, edge.callee)]
    return list(dict.fromkeys(filter(None, names)))


def _places_of(owner: Owner) -> Iterator[Place]:
    yield owner.place
    yield from (place for reach in owner.reaches for place in reach.route)
    yield from (each.place for each in owner.unresolved)
    yield from (each.place for each in owner.limits)
