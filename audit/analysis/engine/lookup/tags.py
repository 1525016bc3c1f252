"""Finds what is attached to an array under a computed name, as by `set_attrs(weight, {"scale": scale})`.

The store does not spell the name, so the search starts where the name is given: as a key, a keyword or a string.
"""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.domain.values import Array, Function, Mapping, Value, const, options
from audit.analysis.engine.lookup import registries, writes
from audit.analysis.inference import parameters, usage
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.events import FunctionSummary
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source.mentions import GIVEN

_NONE: list[Value] = []


def named(session: Session, name: str, reader: Module) -> list[Value]:
    """The values are the survey's."""
    survey, paths = session.survey, writes.meant_by(session, GIVEN + name, reader)
    return [
        each for path in paths for each in survey.memo.ask(("tags", path, name), _NONE, _in_file, survey, path, name)
    ]


def _in_file(survey: Session, path: str, name: str) -> list[Value]:
    module, found = survey.project.module(path), []
    for code in usage.giving(module, name) if module else ():
        if isinstance(code, Module):
            summary = registries.run_module(survey, code, Purpose.STORES)
        else:
            summary = writes.run_for(survey, Function(code), parameters.generic(survey, Function(code)), ())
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
        if store.name == name and not isinstance(store.holder, Module)
        if any(type(each) is Array for each in options(store.holder))
    ]
