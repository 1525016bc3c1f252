"""Brings one set of results up to date, doing no more than the edits since they were made call for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.msgpack import decode, encode

from audit.analysis.driver import moving
from audit.analysis.driver.results import PART, Results, StoredUnit
from audit.analysis.owners.units import Unit
from audit.analysis.program import inputs
from audit.analysis.program.modules import Module
from audit.analysis.program.resolver import Project
from audit.errors import Cancelled
from audit.facts import Problem
from audit.settings import Settings
from audit.source.cache import digest
from audit.source.installed import stamp
from audit.source.stack import collecting_its_garbage
from audit.source.store import Store

if TYPE_CHECKING:
    from audit.analysis.driver.file_audit import Analyser
    from audit.analysis.driver.reuse import Reuse

NAMES = ""
"""In place of a path, for the unit that is about the settings rather than a file."""


class Shard:
    """It changes `results` in place. Any shard can audit any file, and gives the same unit for it."""

    def __init__(self, settings: Settings, project: Project, store: Store, results: Results, *, keep: bool) -> None:
        """With `keep`, the results will be stored."""
        self.results = results
        self._settings, self._project, self._store, self._keep = settings, project, store, keep
        self._is_current = False
        self._parts: dict[str, StoredUnit] = {}
        """Of the file that is being audited."""

    @cached_property
    def reuse(self) -> Reuse:
        # After a comment there is nothing to work out, and the engine's imports alone would be half the cost.
        from audit.analysis.driver.reuse import Reuse

        self.take_in_edits()
        return Reuse(self._project, self._settings, self._store.usual_library, self.results, self._keep)

    @cached_property
    def analyser(self) -> Analyser:
        from audit.analysis.driver.file_audit import Analyser

        return Analyser(self._project, self._settings, self.reuse.sessions, self.reuse.readers_of, self)

    def unit(self, path: str) -> StoredUnit | None:
        return self.results.units.get(self._name(path))

    def edited(self) -> set[str]:
        """The files that were read, and have changed since."""
        before, now = self.results.digests, self._store.digests
        changed = {path for path, digest in before.items() if now.get(path, digest) != digest}
        return {read[1] for read, _ in self.results.inputs.values() if read[1] in changed}

    def take_in_edits(self) -> None:
        if self._is_current:
            return
        results, project, store = self.results, self._project, self._store
        before, now = results.digests, store.digests | store.patches
        restamped = {path for path, then in results.stamps.items() if stamp(path) != then}
        differing = restamped | {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}
        store.installed.stamps.update({path: then for path, then in results.stamps.items() if path not in restamped})
        has_other_files = bool(restamped) or list(before) != list(now)
        changed, layouts = {}, {}
        for number, (read, fingerprint) in results.inputs.items() if differing else ():
            if read[0] in inputs.PARTS_OF_FILES:
                may_differ = read[1] in differing
            elif read[0] in inputs.BY_PATHS_ALONE:
                may_differ = has_other_files
            else:
                may_differ = read[0] != inputs.ENVIRONMENT or bool(restamped)
            if may_differ and (after := project.fingerprint(read)) != fingerprint:
                changed[number] = read, after
                if read[0] == inputs.LAYOUT and isinstance(module := project.load(read[1]), Module):
                    layouts[number] = module
        project.reads.log.clear()
        # Nothing below can be cancelled, so the results are never left half changed.
        results.inputs.update(changed)
        results.cast_doubt(set(changed))
        moving.move_places(results, layouts)
        results.digests, self._is_current = now, True

    def bring_up_to_date(self, path: str) -> None:
        if self._project.reads.cancelled.is_set():
            raise Cancelled
        analyser, stored = self.analyser, self.unit(path)
        if stored is None or not self.reuse.holds(stored):
            self.forget(path)
            self._parts = {}
            try:
                unit = analyser.check_names() if path == NAMES else analyser.audit_file(path)
            finally:
                reads = self.reuse.take_reads()
            reads = list(dict.fromkeys([*reads, *(read for part in self._parts.values() for read in part.reads)]))
            self.results.units[self._name(path)] = StoredUnit(reads, encode(unit), parts=list(self._parts))

    def expect_owner(self) -> None:
        """A helper would trace it, and then hand it back."""
        self.reuse.require_no_limit()

    def part(self, given: object, work_out: Callable[[], Unit]) -> Unit:
        """An edit to a shared layer changes the routes of many files, and few of their traces."""
        name = f"{PART}{digest(encode(given)).hex()}"
        stored = self.results.units.get(name)
        if stored is None or not self.reuse.holds(stored):
            stored = StoredUnit([], b"")
            with self.reuse.reading_into(stored.reads), collecting_its_garbage():
                stored.encoded = encode(work_out())
        self.results.units[name] = self._parts[name] = stored
        return decode(stored.encoded, type=Unit)

    def forget(self, path: str) -> None:
        self.results.units.pop(self._name(path), None)

    def finish(self, *, is_complete: bool) -> None:
        """Make the results fit to be stored. What a run that was cut short has not asked for may still be needed."""
        if not self._is_current:
            return
        results, project = self.results, self._project
        if "reuse" in vars(self):
            self.reuse.finish()
            if is_complete:
                results.drop_unread()
        for number, (read, fingerprint) in results.inputs.items():
            if not fingerprint:
                results.inputs[number] = read, project.fingerprint(read)
        laid_out = {read[1] for read, _ in results.inputs.values() if read[0] == inputs.LAYOUT}
        results.spans = {path: spans for path, spans in results.spans.items() if path in laid_out}
        for path, module in project.modules.items():
            if path in laid_out and isinstance(module, Module):
                moving.remember_places(results, module)
        results.stamps = self._store.installed.stamps

    def readers(self, paths: Iterable[str], read_files: Collection[str]) -> list[str]:
        """Those of `paths` whose analysis read one of the files."""
        known = self.results.inputs.items()
        parts = [number for number, (read, _) in known if read[0] in inputs.PARTS_OF_FILES and read[1] in read_files]
        found = self.results.readers(parts) if parts else set()
        return [path for path in paths if (unit := self.unit(path)) and not found.isdisjoint(unit.reads)]

    def problems(self, paths: Iterable[str]) -> list[Problem]:
        """Of the files that the analysis of these tried to read."""
        doubtful = {
            number: self._project.load(read[1])
            for number, (read, fingerprint) in self.results.inputs.items()
            if read[0] == inputs.FILE and fingerprint != inputs.PARSES
        }
        failed = {number: found for number, found in doubtful.items() if isinstance(found, Problem)}
        reached = self.results.read_by(filter(None, map(self.unit, paths))) if failed else set()
        return [problem for number, problem in failed.items() if number in reached]

    def _name(self, path: str) -> str:
        return f"{path} {self._settings.follow_regions}"
