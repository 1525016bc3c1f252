"""Writes effects down, and turns a graph's into plain facts."""

from __future__ import annotations

from collections.abc import Hashable

from audit.analysis.tracing.graph import Graph, Noted
from audit.analysis.tracing.heap.objects import Buffer, Cell
from audit.analysis.tracing.heap.tests import Path
from audit.analysis.tracing.machine import At
from audit.facts import Does, Effect, Place

_SETTING_UP = (Does.USES_VALUE, Does.USES_BUFFER, Does.STORES, Does.ACCUMULATES, Does.APPENDS, Does.KEYS)
_FLAGGED = (Does.APPENDS, Does.KEEPS, Does.STORES, Does.CHANGES, Does.RESTORES)


def note(
    graph: Graph,
    does: Does,
    at: At,
    subject: Hashable = 0,
    other: Hashable = 0,
    *,
    name: str = "",
    path: Path | None = None,
) -> None:
    path = at.frame.m.tests.path if path is None else path
    last = graph.effects[-1] if graph.effects else None
    is_repeat = last and (last.does, last.subject, last.other) == (does, subject, other) and last.path is path
    if not is_repeat or does is Does.REPLAYS:
        # It is stored with its path, and the rules compare those.
        at.frame.m.steps += len(path) // 4
        graph.effects.append(Noted(does, at, subject, other, name, path))


def watch(graph: Graph, subject: Cell | Buffer) -> None:
    """From now on, the graph is told of what happens to it."""
    watchers = graph.start.frame.m.watched.setdefault(subject, [])
    if graph not in watchers:
        watchers.append(graph)


def as_facts(graph: Graph) -> tuple[Effect, ...]:
    """Without the subjects to which nothing happened, mere names of outputs, and the tests that all effects share."""
    eventful = {each.subject for each in graph.effects if each.does not in _SETTING_UP}.difference(graph.names.values())
    noted = [each for each in graph.effects if each.subject in eventful]
    paths = {
        key: {(test, outcome) for test, outcome in path.items() if test > 0 and test != graph.token}
        for key, path in {id(each.path): each.path for each in noted}.items()
    }
    shared = set.intersection(*paths.values()) if paths else set()
    tests: dict[int, int] = {}
    numbered = {
        key: frozenset(
            tests.setdefault(test, len(tests) + 1) * (1 if outcome else -1) for test, outcome in sorted(path - shared)
        )
        for key, path in paths.items()
    }
    subjects: dict[Hashable, int] = {0: 0}

    def number(subject: Hashable) -> int:
        return subjects.setdefault(subject, len(subjects))

    places: dict[int, Place] = {}

    def place(at: At) -> Place:
        """Many effects are of one expression, in one call."""
        return places.get(id(at)) or places.setdefault(id(at), at.own().place())

    return tuple(
        Effect(
            each.does,
            place(each.at),
            number(each.subject),
            int(bool(each.other)) if each.does in _FLAGGED else number(each.other),
            each.name,
            numbered[id(each.path)],
        )
        for each in noted
    )
