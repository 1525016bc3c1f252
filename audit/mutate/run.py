"""Makes every mutant and judges it."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.run import analyse
from audit.config.project import Project
from audit.contract.review import Review
from audit.contract.verdict import Result, judge
from audit.errors import could_not_check, describe
from audit.facts import Facts
from audit.fixes.source import Sources, Splice
from audit.mutate import entries, guards, plants, refusals, replays
from audit.mutate.mutant import Mutant, Skipped, Subject
from audit.settings import Settings

MUTATIONS = (
    entries.drop_entry,
    entries.remove_sync,
    refusals.force_support,
    refusals.narrow_refusal,
    refusals.strip_reason,
    refusals.change_policy,
    guards.break_guards,
    guards.break_gate,
    plants.plant_sync,
    replays.plant_replay_faults,
)


class Outcome(NamedTuple):
    mutation: str
    target: str
    expected: str
    killed: bool
    fired: tuple[str, ...]
    """Every rule that fired, or the cause if the mutant could not be checked."""


class Trial(NamedTuple):
    intact: Result
    """If the intact contract fails there are no mutants: any of them would look killed."""
    outcomes: tuple[Outcome, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    @property
    def ok(self) -> bool:
        return bool(self.outcomes) and all(outcome.killed for outcome in self.outcomes)


def run(project: Project, progress: Callable[[int, int], None] | None = None) -> Trial:
    # The cache is a temporary one, so that not even a folder is added to the project.
    with tempfile.TemporaryDirectory(prefix="capture-audit-") as scratch:
        study = functools.partial(analyse, jobs=project.options.jobs, cache_folder=Path(scratch))
        facts = study(project.settings)
        intact = judge(project, facts)
        if intact.problems:
            raise could_not_check(intact.problems)
        if intact.findings:
            return Trial(intact)
        sources = Sources(project.folder)

        @functools.lru_cache(maxsize=8)
        def mutated(edits: tuple[Splice, ...], settings: Settings = project.settings) -> Facts:
            return study(settings, overlay=sources.apply(edits)) if edits else facts

        subject = Subject(Review(project, facts), sources, mutated)
        attempts = [attempt for mutation in MUTATIONS for attempt in mutation(subject)]
        mutants = [attempt for attempt in attempts if isinstance(attempt, Mutant)]
        outcomes = _killed_together(project, mutants, mutated)
        # Kernels that inherit a method share its mutants. Side by side, they share the analysis too.
        for index, mutant in sorted(enumerate(mutants), key=lambda numbered: (numbered[1].edits, numbered[1].owner)):
            for broken in () if index in outcomes else _checks(project, facts, mutant):
                outcomes[index] = _outcome(mutant, judge(broken, mutated(mutant.edits, broken.settings)))
                if outcomes[index].killed:
                    break
            if progress:
                progress(len(outcomes), len(mutants))
    skipped = tuple(attempt for attempt in attempts if isinstance(attempt, Skipped))
    return Trial(intact, tuple(outcomes[index] for index in sorted(outcomes)), skipped)


def _killed_together(
    project: Project, mutants: list[Mutant], analyse: Callable[[tuple[Splice, ...]], Facts]
) -> dict[int, Outcome]:
    """By position. One run serves a whole batch, and whatever survives it is tried again alone."""
    outcomes: dict[int, Outcome] = {}
    for batch in sorted({mutant.batch for mutant in mutants} - {""}):
        members = {index: mutant for index, mutant in enumerate(mutants) if mutant.batch == batch}
        result = judge(project, analyse(tuple(edit for mutant in members.values() for edit in mutant.edits)))
        outcomes |= {
            index: outcome for index, mutant in members.items() if (outcome := _outcome(mutant, result)).killed
        }
    return outcomes


def _checks(project: Project, intact: Facts, mutant: Mutant) -> Iterator[Project]:
    """The runs that may kill a mutant, cheapest first."""
    # What a kernel or a root reaches does not depend on which other files are audited. A region's does, by its callers.
    if mutant.owner and not any(owner.kind == "region" and owner.name == mutant.owner for owner in intact.owners):
        settings = replace(project.settings, audited=(mutant.owner.rpartition("::")[0],), partial=True)
        yield replace(project, settings=settings, partial=True, folders=())
    yield replace(project, allowlist=mutant.allowlist or project.allowlist)


def _outcome(mutant: Mutant, result: Result) -> Outcome:
    killed = not result.problems and any(map(mutant.killed_by, result.findings))
    fired = [*map(describe, result.problems)] or sorted({finding.rule for finding in result.findings})
    return Outcome(mutant.mutation, mutant.target, mutant.rule, killed, tuple(fired))
