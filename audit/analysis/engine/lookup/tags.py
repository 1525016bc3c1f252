"""Finds what is attached to an array under a computed name, as by `set_attrs(weight, {"scale": scale})`.

The store does not spell the name, so the search starts where the name is given: as a key, a keyword or a string.
"""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.domain.values import Array, Mapping, Value, const
from audit.analysis.engine.lookup import writes
from audit.analysis.inference import usage
from audit.analysis.program.modules import Definition
from audit.analysis.state.events import FunctionSummary
from audit.analysis.state.session import Session
from audit.source.mentions import GIVEN, STORED

_NONE: list[Value] = []


def named(session: Session, name: str) -> list[Value]:
    """The values are the survey's."""
    survey, mentioning = session.survey, session.project.mentioning
    paths = [path for path, _ in mentioning(GIVEN + name)] if mentioning(STORED) else []
    return [
        each for path in paths for each in survey.memo.ask(("tags", path, name), _NONE, _in_file, survey, path, name)
    ]


def _in_file(survey: Session, path: str, name: str) -> list[Value]:
    module, found = survey.project.module(path), []
    for code in usage.giving(module, name) if module else ():
        summary = writes.run_alone(survey, code, ())
        found += [*_stored(summary, usage.COMPUTED), *_by_callees(survey, summary, name, set())]
    return found


def _by_callees(survey: Session, caller: FunctionSummary | None, name: str, seen: set[Definition]) -> Iterator[Value]:
    """A loop over a table stores all its entries as one value, so the entry is taken from the call."""
    key = const(name)
    for function, values in caller.invocations if caller else ():
        entries = [each.entries[key] for each in values if type(each) is Mapping and key in each.entries]
        if (entries or key in values) and function.definition not in seen:
            callee = writes.run_for(survey, function, values, ())
            yield from entries if _stored(callee, usage.COMPUTED) else ()
            yield from _stored(callee, name)
            yield from _by_callees(survey, callee, name, seen | {function.definition})


def _stored(summary: FunctionSummary | None, name: str) -> list[Value]:
    return [
        store.value
        for store in (summary.stores if summary else ())
        if store.name == name and Array in map(type, store.holders)
    ]
