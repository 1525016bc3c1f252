"""From facts to a verdict: run the rules, apply the baseline, and count what was taken on trust."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from audit.config.project import Project
from audit.contract import staleness
from audit.contract.excuses import Ledger
from audit.contract.finding import Finding, ListedSite
from audit.contract.review import Review, merged_sites
from audit.contract.rules import CHECKS, stale_entry, unresolved_call
from audit.facts import Facts, Problem, Site
from audit.names import matches

_NOTHING_TO_CHECK = (
    "nothing to check: found no kernel, capture region, root or tracked function. Name the captured code with "
    "--root 'file.py::function' or [[root]], set scope = \"all\", or list every site with `sites`"
)


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """What a run checked, and what it took on trust."""

    partial: bool
    files: int
    kernels: int
    captured_kernels: int
    roots: int
    regions: int
    tracked: int
    sites: int
    guarded: int
    entries: int
    can_decline: int
    dismissed: int
    baselined: int
    cleared: int
    unresolved: int
    unresolved_in_declining_kernels: int
    keyed_warm_ups: int
    untraced: int
    """Roots and captured kernels that are too large to trace, so that only summaries follow their objects."""
    since: str | None
    older: int
    """Findings that are left out because that revision has them too."""


class Unresolved(msgspec.Struct, frozen=True, kw_only=True):
    """A call that can run under capture, and whose target is unknown."""

    path: str
    line: int
    column: int
    function: str
    callee: str
    owners: tuple[str, ...]
    captured: bool
    """False when it is reached only by kernels that can decline."""


class Result(msgspec.Struct, frozen=True, kw_only=True):
    folder: str
    """What the paths are relative to."""
    findings: tuple[Finding, ...]
    unresolved: tuple[Unresolved, ...]
    problems: tuple[Problem, ...]
    """What could not be checked."""
    summary: Summary
    has_rewrites: bool = False
    """Whether rewrites were looked for."""

    @property
    def exit_code(self) -> int:
        return 2 if self.problems else 1 if self.findings else 0

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


class Listing(msgspec.Struct, frozen=True, kw_only=True):
    folder: str
    sites: tuple[ListedSite, ...]
    problems: tuple[Problem, ...]
    files: int


class Assessment:
    """Every finding of a run, one for each call, with the allowlist and the baseline applied."""

    def __init__(self, project: Project, facts: Facts) -> None:
        self.review = review = Review(project, facts)
        self.ledger = Ledger(review, [finding for check in CHECKS for finding in check(review)])
        unexcused = self.ledger.unexcused()
        search = staleness.Search(review, self.ledger, unexcused)
        stale = list(search.stale())
        about_stale = list(stale_entry.report(review, stale))
        second = Ledger(review, about_stale)
        excused = second.dismissed | second.baselined
        idle = list(search.stale_excuses_for_staleness(second))
        self.stale = [
            *(item for item, finding in zip(stale, about_stale, strict=True) if finding not in excused),
            *idle,
        ]
        self.held = sorted(set(search.held))
        self.findings = [*unexcused, *second.unexcused(), *stale_entry.report(review, idle)]
        self.dismissed = len(review.dismissed) + len(self.ledger.dismissed) + len(second.dismissed)
        self.baselined = len(self.ledger.baselined) + len(second.baselined)

    def result(self, findings: Sequence[Finding] | None = None) -> Result:
        """`findings` are the ones to report, if not all."""
        project, facts = self.review.project, self.review.facts
        findings = self.findings if findings is None else findings
        shown = (
            replace(finding, package=facts.packages[finding.path]) if finding.path in facts.packages else finding
            for finding in unresolved_call.one_per_package(findings)
        )
        unresolved = tuple(_unresolved(facts))
        problems = project.all_problems(facts)
        if not (problems or self.findings or _has_subject(self.review)):
            problems = (Problem("", _NOTHING_TO_CHECK),)
        return Result(
            folder=project.settings.folder,
            findings=tuple(sorted(shown, key=lambda finding: (finding.only_if, finding.sort_key()))),
            unresolved=unresolved,
            problems=problems,
            summary=_summarise(self, unresolved, len(self.findings) - len(findings)),
        )


def judge(project: Project, facts: Facts) -> Result:
    return Assessment(project, facts).result()


def list_sites(project: Project, facts: Facts) -> Listing:
    """The sites in the audited files or, given roots as options, those that the roots lead to."""
    sites = merged_sites(facts)
    if project.roots:
        owners = [owner for owner in facts.owners if any(matches(root, owner.name) for root in project.roots)]
        places = {reach.site.place for owner in owners for reach in owner.reaches}
        places.update(place for owner in owners for place in owner.guarded if place in sites)
    else:
        audited = set(project.settings.audited)
        places = {place for place in sites if place.path in audited}
    return Listing(
        folder=project.settings.folder,
        sites=tuple(_listed(sites[place]) for place in sorted(places) if sites[place].certainty >= project.threshold),
        problems=project.all_problems(facts),
        files=_files_read(project, facts),
    )


def _files_read(project: Project, facts: Facts) -> int:
    return len(set(project.settings.audited) - {problem.path for problem in facts.problems})


def _listed(site: Site) -> ListedSite:
    return ListedSite(
        **msgspec.structs.asdict(site.place),
        kind=site.kind,
        api=site.api,
        certainty=site.certainty.name.lower(),
        guarded=site.guarded,
    )


def _has_subject(review: Review) -> bool:
    if review.facts.owners or review.allowlist.scan.scope == "all":
        return True
    # Among the changed files of a project with a contract, most are ones that nothing captured depends on.
    return not review.project.complete and review.allowlist.document is not None


def _unresolved(facts: Facts) -> Iterator[Unresolved]:
    for group in unresolved_call.by_place(facts):
        call, owners = group[0][1], [owner for owner, _ in group]
        yield Unresolved(
            path=call.place.path,
            line=call.place.line,
            column=call.place.column,
            function=call.place.function,
            callee=call.callee,
            owners=tuple(sorted({owner.name for owner in owners})),
            captured=any(owner.captured for owner in owners),
        )


def _summarise(assessment: Assessment, unresolved: tuple[Unresolved, ...], older: int) -> Summary:
    review = assessment.review
    project, owners = review.project, review.facts.owners
    kinds = Counter(kind for kind, _ in {(owner.kind, owner.name) for owner in owners})
    sites = [site for site in review.sites.values() if site.certainty >= project.threshold]
    return Summary(
        partial=project.partial,
        files=_files_read(project, review.facts),
        kernels=kinds["kernel"],
        captured_kernels=len({owner.name for owner in owners if owner.kind == "kernel" and owner.captured}),
        roots=kinds["root"],
        regions=kinds["region"] + kinds["compiled"],
        tracked=kinds["tracked"],
        sites=len(sites),
        guarded=sum(site.guarded for site in sites),
        entries=len(review.allowlist.allow),
        can_decline=sum(entry.premise == "can-decline" for entry in review.allowlist.allow),
        dismissed=assessment.dismissed,
        baselined=assessment.baselined,
        cleared=len({site.place for owner in owners for site in owner.cleared if site.certainty >= project.threshold}),
        unresolved=sum(call.captured for call in unresolved),
        unresolved_in_declining_kernels=sum(not call.captured for call in unresolved),
        keyed_warm_ups=len(
            {
                entry
                for visit in review.visits
                if visit.reach.keyed
                for entry in visit.upheld
                if entry.premise == "warm-up"
            }
        ),
        untraced=len({each.name for each in owners if each.is_large and each.captured and each.kind != "region"}),
        since=project.options.since,
        older=older,
    )
