"""One run: from the results of the last one, and the files as they are now, to the facts."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING

import msgspec

from audit.analysis.driver import helpers, totals
from audit.analysis.driver.job import Job, Progress, Share
from audit.analysis.driver.results import Results
from audit.analysis.driver.shard import NAMES, Shard
from audit.analysis.owners.units import Unit
from audit.analysis.program.resolver import Project
from audit.errors import Cancelled
from audit.facts import Facts
from audit.source.store import Store

if TYPE_CHECKING:
    from audit.analysis.driver.file_audit import Analyser

_MAX_SHARDS = 8
"""An edit to shared code is paid for in each."""
_decode_unit = msgspec.msgpack.Decoder(Unit).decode


class Update:
    def __init__(self, job: Job, store: Store, results: list[Results], cancelled: Event, *, keep: bool) -> None:
        """The first of `results` are this process's own, and the others came from helpers. They change in place."""
        self.is_complete = False
        self._job, self._settings, self._store, self._keep = job, job.settings, store, keep
        self._jobs = job.jobs or os.cpu_count() or 1
        self._project = Project(job.settings.folder, store, cancelled)
        self._shards = [self._shard(each) for each in results or [Results()]]

    def facts(self, progress: Progress | None) -> Facts:
        unseen = [path for path in self._settings.audited if self._home(path).unit(path) is None]
        jobs = self._jobs if len(self._shards) < _MAX_SHARDS else 1
        if shares := helpers.shares(self._settings, self._project, self._store, unseen, jobs):
            self._share_out(unseen, shares, progress)
        homes = {path: self._home(path) for path in sorted((*self._settings.audited, NAMES))}
        edited = sorted(set().union(*(shard.edited() for shard in self._shards)))
        unseen = [path for path in unseen if homes[path].unit(path) is None]
        with self._store.parsing_ahead(list(dict.fromkeys([*edited, *unseen])), self._jobs):
            for shard in self._shards:
                shard.take_in_edits()
            pending = [path for path, home in homes.items() if (unit := home.unit(path)) is None or unit.is_suspect]
            for done, path in enumerate(pending, start=1):
                homes[path].bring_up_to_date(path)
                if progress:
                    progress(done, len(pending))
        self.is_complete = True
        return self._add_up(homes)

    def survey(self, share: Share, progress: Progress, hand_back: Callable[[str], None]) -> Results:
        """A helper's part, or as much of it as is done when it is cancelled."""
        from audit.analysis.driver.reuse import OverBudget

        (shard,) = self._shards
        with self._store.parsing_ahead(share.paths, share.parsers), contextlib.suppress(Cancelled):
            for done, path in enumerate(share.paths, start=1):
                shard.reuse.limit_thorough_work()
                with contextlib.suppress(OverBudget):
                    shard.bring_up_to_date(path)
                # A region within the allowance was mostly traced, and traces share no work.
                unit = shard.unit(path)
                if unit is None or any(owner.kind != "region" for owner in _decode_unit(unit.encoded).owners):
                    shard.forget(path)
                    hand_back(path)
                progress(done, len(share.paths))
            self.is_complete = True
        return (self.finish() or [Results()])[0].packed()

    @property
    def analyser(self) -> Analyser:
        analyser, shards = self._shards[0].analyser, self._shards
        analyser.history = lambda read: [answer for shard in shards for answer in shard.reuse.readers_of(read)]
        return analyser

    def finish(self) -> list[Results] | None:
        """What to store, also after a cancelled run. None if another run might find something else."""
        for shard in self._shards:
            shard.finish(is_complete=self.is_complete)
        own, *others = (shard.results for shard in self._shards)
        return [own, *(each for each in others if each.units)] if self._store.repeatable else None

    def _shard(self, results: Results) -> Shard:
        return Shard(self._settings, self._project, self._store, results, keep=self._keep)

    def _home(self, path: str) -> Shard:
        return next((shard for shard in self._shards if shard.unit(path) is not None), self._shards[0])

    def _share_out(self, paths: list[str], shares: list[list[str]], progress: Progress | None) -> None:
        own, shared, done = self._shards[0], {path for share in shares for path in share}, 0
        mine, first = [path for path in paths if path not in shared], len(self._shards)

        def report() -> None:
            if self._project.reads.cancelled.is_set():
                raise Cancelled
            if progress:
                progress(done + sum(helper.done for helper in started), len(paths))

        with self._store.sharing_parses() as folder, contextlib.ExitStack() as running:
            started, parsers = [], max(self._jobs // len(shares) - 1, 1)
            for share in shares:
                started.append(helpers.Helper(self._job, Share(share, parsers, os.fsencode(folder), self._keep)))
                running.callback(self._adopt, started[-1])
            with self._store.parsing_ahead(mine, 1):
                for path in mine:
                    own.bring_up_to_date(path)
                    done += 1
                    report()
            for helper in started:
                for path in helper.handed_back(report):
                    own.bring_up_to_date(path)
                    report()
        for shard in self._shards[first:]:
            # If a file changed while a helper worked, this process does again what depended on it.
            shard.take_in_edits()
            shard.results.units = {name: unit for name, unit in shard.results.units.items() if not unit.is_suspect}

    def _adopt(self, helper: helpers.Helper) -> None:
        self._shards.append(self._shard(helper.stop()))

    def _add_up(self, homes: dict[str, Shard]) -> Facts:
        found = {path: _decode_unit(unit.encoded) for path, home in homes.items() if (unit := home.unit(path))}
        focus, problems, readers = set(self._settings.focus), [], []
        for shard in self._shards:
            paths = [path for path, home in homes.items() if home is shard]
            problems += shard.problems(paths)
            readers += shard.readers(paths, focus) if focus else []
        facts = totals.facts(self._settings, list(found.values()), problems, self._store.installed)
        affected = totals.affected({path: found[path] for path in readers if path != NAMES})
        return msgspec.structs.replace(facts, affected=affected)
