"""Lists one file's sites, guards and capture starts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from audit.analysis.domain.conditions import NEVER, Conditions
from audit.analysis.domain.values import Function
from audit.analysis.engine.lookup import registries
from audit.analysis.owners import entry_points
from audit.analysis.owners.entry_points import Entry
from audit.analysis.owners.units import Unit
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.events import CLOSED, BeginEvent, Event, FunctionSummary, SiteEvent
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import CaptureStart, Certainty, Guard, Site


def starting_points(
    session: Session, module: Module, purpose: Purpose
) -> Iterator[tuple[str, Callable[[], Iterator[Entry]]]]:
    """The name of each piece of code that runs on its own, and how to run it."""
    yield "<module>", partial(_top_level, session, module, purpose)
    for cls in module.classes:
        yield cls.node.name, partial(entry_points.of_class_body, session, cls, purpose)
    for each in module.functions:
        if not each.node.nested and each.node.kind != "lambda":
            yield each.node.name, partial(entry_points.of_function, session, Function(each), purpose)


def _top_level(session: Session, module: Module, purpose: Purpose) -> Iterator[Entry]:
    if (summary := registries.run_module(session, module, purpose)) is not None:
        yield Entry(summary)
        yield from entry_points.nested_in(session, summary, purpose)


def survey(session: Session, module: Module, unit: Unit, purpose: Purpose, only: set[str] | None = None) -> set[str]:
    """Fill in `unit`, and return the starting points that may lead into a capture region."""
    found, region_leads = [], set()
    for name, run in starting_points(session, module, purpose):
        if only is not None and name not in only:
            continue
        with unit.reporting_failure(module.path, name):
            ran = list(run())
            found += ran
            if any(entry.summary.begins for entry in ran):
                region_leads.add(name)
    below = entry_points.reachable(session, *(entry.summary for entry in found))
    called = {definition for summary in below if summary.module is module for definition in summary.called}
    inner = [
        entry.is_wrapped or (entry.summary.definition in called and _is_private(entry.summary.definition))
        for entry in found
    ]
    for is_inner in (False, True):
        summaries = [entry.summary for entry, flag in zip(found, inner, strict=True) if flag == is_inner]
        _collect(session, module, summaries, unit, is_inner)
    for summary in (entry.summary for entry in found):
        unit.guards += [Guard(summary.place(test)) for test in summary.guards]
        unit.gate_calls += map(summary.place, summary.gate_calls)
    return region_leads


def _is_private(definition: Definition | None) -> bool:
    return definition is not None and definition.is_private


def _is_exposed(logic: Conditions, event: Event, may_capture: bool) -> bool:
    in_region = event.region is not None and event.region is not CLOSED
    return (may_capture or in_region) and logic.both(event.may, logic.capturing) != NEVER


def _collect(session: Session, module: Module, starts: list[FunctionSummary], unit: Unit, is_inner: bool) -> None:
    logic = session.logic
    pending = [(summary, True, False) for summary in starts]
    seen = set(pending)
    sites, begins = set(), set()
    while pending:
        summary, may_capture, gated = pending.pop()
        # Another file's own survey covers its public functions.
        is_covered = summary.generic and summary.module is not module and not _is_private(summary.definition)
        for event, callee in entry_points.calls_of(session, summary):
            below = callee, _is_exposed(logic, event, may_capture), gated or logic.implies(event.may, logic.gated)
            if below not in seen:
                seen.add(below)
                pending.append(below)
        for event in () if is_covered else summary.events:
            if type(event) is SiteEvent:
                place, certainty = summary.place(event.node), Certainty(event.certainty)
                exposed = _is_exposed(logic, event, may_capture)
                sites.add(Site(place, event.kind, event.api, certainty, not exposed, event.fix, event.described))
            elif type(event) is BeginEvent and event.real:
                begins.add(CaptureStart(summary.place(event.node), gated or logic.implies(event.may, logic.gated)))
    (unit.inner_sites if is_inner else unit.sites).extend(sites)
    (unit.inner_starts if is_inner else unit.starts).extend(begins)
