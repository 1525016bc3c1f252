"""Analyses a project one file at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from audit.analysis.driver.totals import named_definitions
from audit.analysis.engine.calling import configured_calls
from audit.analysis.owners import kernels, roots, survey, units
from audit.analysis.owners.sessions import Sessions
from audit.analysis.owners.units import Unit
from audit.analysis.program.inputs import Input
from audit.analysis.program.modules import Module
from audit.analysis.program.resolver import Project
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.analysis.tracing import programs
from audit.facts import Lead, LimitHit, Owner
from audit.names import matches
from audit.settings import Mode, Settings
from audit.source import tree

PLAIN = Mode()
_SAYS_NOTHING = frozenset({"Any", "object", "list", "tuple", "dict"})


class Parts(Protocol):
    def part(self, given: object, work_out: Callable[[], Unit]) -> Unit:
        """Do a part of an audit, named by what it is given, unless it was done and what it read is unchanged."""

    def expect_owner(self) -> None:
        """The file has an owner, or leads to one."""


class StoredAnswer(NamedTuple):
    session: Session
    key: Hashable
    askers: list[StoredAnswer]
    work_out: Callable[[], None]


class Analyser:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        sessions: Sessions,
        history: Callable[[Input], list[StoredAnswer]],
        parts: Parts,
    ) -> None:
        """`history` gives the stored answers that read an input, for an explanation to watch them worked out again."""
        self.history, self._parts = history, parts
        self.project, self.settings, self.sessions = project, settings, sessions
        self._survey, self._session = sessions.survey, sessions.thorough
        self.tracer = programs.Tracer(sessions.survey)
        self._modes = {root.function or root.decorator or root.context: root.mode for root in settings.roots}

    def audit_file(self, path: str) -> Unit:
        unit = Unit()
        self._audit(path, unit)
        return unit

    def check_names(self) -> Unit:
        """Which of the settings' names for particular definitions exist."""
        unit = Unit()
        self._check_names(unit)
        return unit

    def _audit(self, path: str, unit: Unit) -> None:
        module = self.project.module(path)
        if module is None:
            return
        unit.definitions[path] = _defined_names(module)
        unit.annotated = _annotated_names(module)
        region_leads = survey.survey(self._survey, module, unit, Purpose.SITES)
        with unit.reporting_failure(path, "<module>"):
            self._find_kernels(module, unit)
            self._find_roots(module, unit)
            if self.settings.follow_regions:
                self._trace_entry_points(module, unit)
                if unsettled := region_leads - self._trace_programs(module, region_leads, unit):
                    self._find_regions(module, unsettled, unit)
                if region_leads and self.settings.gate is not None:
                    self._find_ungated(module, region_leads, unit)

    def _trace_programs(self, module: Module, region_leads: set[str], unit: Unit) -> set[str]:
        """Returns the functions whose regions that has decided."""
        if region_leads:
            self._parts.expect_owner()
        traced = self._parts.part((module.path, sorted(region_leads)), partial(self._programs, module, region_leads))
        unit.owners += traced.owners
        unit.uncalled_regions += traced.uncalled_regions
        unit.lives += traced.lives
        unit.settled, unit.unsettled = traced.settled, traced.unsettled
        unit.followed, unit.recorded = traced.followed, traced.recorded
        decided = set(traced.settled).difference(traced.unsettled)
        return {name for name in region_leads if f"{module.name}::{name}" in decided}

    def _programs(self, module: Module, region_leads: set[str]) -> Unit:
        traced = self.tracer.programs(module, region_leads)
        unit = Unit(owners=traced.owners, uncalled_regions=traced.partial_owners, lives=traced.lives)
        unit.settled, unit.unsettled = sorted(traced.settled), sorted(traced.unsettled)
        unit.followed, unit.recorded = sorted(traced.followed - traced.unfollowed), sorted(traced.recorded)
        return unit

    def _trace_entry_points(self, module: Module, unit: Unit) -> None:
        """For the replay rules, and for the sites that depend on two names being one object."""
        for position, owner in enumerate(unit.owners):
            declines = owner.promise is not None and (owner.promise.always_declines or not owner.entry_points)
            if declines or not (owner.replay_leads or (owner.captured and not owner.is_large)):
                continue
            self._parts.expect_owner()
            mode = self._modes.get(owner.roots[0], PLAIN) if owner.roots else PLAIN
            if owner.is_large:
                traced = self._trace_leads(owner, mode)
            else:
                entry_points = [each.function for each in owner.entry_points]
                given = module.path, owner.name, position, owner.roots, entry_points, owner.replay_leads
                traced = self._parts.part(given, partial(self._entry_points, module, owner, mode))
            unit.lives += traced.lives
            limits = tuple(sorted({*owner.limits, *traced.trace_limits}))
            owner = replace(owner, limits=limits, is_large=owner.is_large or traced.trace_is_too_long)
            unit.owners[position] = units.with_reaches(owner, traced.trace_reaches)

    def _trace_leads(self, owner: Owner, mode: Mode) -> Unit:
        """Large owners lead into the same functions, and the trace of one alone is the same for all of them."""
        own = Unit()
        for lead in owner.replay_leads:
            traced = self._parts.part((lead, mode), partial(self._lead, lead, mode))
            own.lives += programs.lives_of(owner, traced.lives)
            own.trace_limits += programs.limits_of(owner, traced.trace_limits)
        return own

    def _lead(self, lead: Lead, mode: Mode) -> Unit:
        traced = self.tracer.lead(lead, mode)
        return Unit(lives=traced.lives, trace_limits=traced.limits)

    def _entry_points(self, module: Module, owner: Owner, mode: Mode) -> Unit:
        traced = self.tracer.entry_points(module, owner, mode)
        if owner.place.path == module.path:
            # A limit may be put at the owner's place, which has to move with the file's lines.
            module.place(0, 0, "<module>")
        unit = Unit(lives=traced.lives, trace_limits=traced.limits, trace_reaches=traced.sure_reaches)
        unit.trace_is_too_long = traced.is_too_long
        return unit

    def _find_ungated(self, module: Module, region_leads: set[str], unit: Unit) -> None:
        """An override may leave out the call of the gate, and only a thorough run looks for overrides."""
        found = Unit()
        survey.survey(self._session(PLAIN), module, found, Purpose.REGIONS, region_leads)
        unit.starts += [start for start in found.starts if not start.gated]
        unit.problems += found.problems

    def _find_kernels(self, module: Module, unit: Unit) -> None:
        for kernel in kernels.find(self._session(PLAIN), module):
            definition, _, declaration = kernel
            unit.matched.append(declaration.name)
            with unit.reporting_failure(module.path, definition.node.name):
                unit.owners.append(kernels.owner_of(self._session(declaration.mode), declaration.mode, kernel))

    def _find_roots(self, module: Module, unit: Unit) -> None:
        for root in self.settings.roots:
            for target in dict.fromkeys(roots.targets(self._session(PLAIN), module, root)):
                unit.matched.append(root.function or root.decorator or "")
                with unit.reporting_failure(module.path, roots.name_of(target)):
                    owner = roots.owner_of(self._session(root.mode), root.mode, target, is_root=True)
                    unit.owners.append(replace(owner, roots=(root.function or root.decorator or root.context or "",)))
        for definition in module.functions if self.settings.tracked else ():
            if patterns := [each for each in self.settings.tracked if configured_calls.covers(each, definition)]:
                unit.matched += patterns
                with unit.reporting_failure(module.path, definition.node.name):
                    unit.owners.append(roots.owner_of(self._session(PLAIN), PLAIN, definition, is_root=False))

    def _find_regions(self, module: Module, region_leads: set[str], unit: Unit) -> None:
        modes = dict.fromkeys([PLAIN, *(root.mode for root in self.settings.roots if root.context or root.region)])
        for mode in modes:
            for owner, is_called in roots.regions(self._session(mode), module, region_leads, mode):
                if owner.kind == "region" and owner.name not in unit.followed:
                    owner = self._with_leads_traced(owner, mode, unit)
                (unit.owners if is_called else unit.uncalled_regions).append(owner)

    def _with_leads_traced(self, region: Owner, mode: Mode, unit: Unit) -> Owner:
        if region.has_skipped_leads:
            limits = [LimitHit(region.place, "trace_entry", (region.place,))]
        else:
            traced = self._trace_leads(region, mode)
            unit.lead_lives += traced.lives
            limits = traced.trace_limits
        return replace(region, limits=tuple(sorted({*region.limits, *limits})))

    def _check_names(self, unit: Unit) -> None:
        for pattern in named_definitions(self.settings):
            if "::" not in pattern or any(self._defines(path, pattern, unit) for path in self._candidates(pattern)):
                unit.matched.append(pattern)

    def _candidates(self, pattern: str) -> Iterator[str]:
        """A pattern may match a whole package, so the files that spell its names go first."""
        files, _, names = pattern.rpartition("::")
        yield from self.project.spelling(files, *re.findall(r"\w+", names))
        yield from self.project.matching(files)

    def _defines(self, path: str, pattern: str, unit: Unit) -> bool:
        module = self.project.module(path)
        if module is None:
            return False
        unit.definitions[path] = _defined_names(module)
        return any(matches(pattern, f"{path}::{name}") for name in _all_names(module))


def _defined_names(module: Module) -> tuple[str, ...]:
    functions = (each.node.name for each in module.functions if each.node.kind != "lambda")
    return tuple(sorted({*functions, *(each.node.name for each in module.classes)}))


def _annotated_names(module: Module) -> list[str]:
    def is_typed(function: tree.FunctionDef) -> bool:
        given = function.parameters[function.kind == "method" :]
        return not function.nested and all(
            each.annotation and tree.dotted(each.annotation).rpartition(".")[2] not in _SAYS_NOTHING for each in given
        )

    functions = [each.node for each in module.functions]
    names = {each.name for each in functions} - {each.name for each in functions if not is_typed(each)}
    return [f"{module.name}::{name}" for name in sorted(names)]


def _all_names(module: Module) -> list[str]:
    members = [f"{cls.node.name}.{name}" for cls in module.classes for name in cls.bindings]
    return [*_defined_names(module), *module.bindings, *module.writers, *members]
