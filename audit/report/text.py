"""Findings in full: the source, the promise that is broken, the route, and the repair."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from audit.contract.finding import Finding
from audit.contract.verdict import Result
from audit.facts import Place
from audit.fixes.proposals import may_have_rewrite
from audit.names import is_installed
from audit.report import concise, summary
from audit.report.excerpts import Excerpts
from audit.report.places import entrance, release, where
from audit.report.terminal import ERROR, FAINT, GOOD, MARGIN, STRONG, Line
from audit.source.text import Span, Texts

_OWNERS_SHOWN = 5
_PACKAGE_STEPS_SHOWN = 1, 2
_PROJECT_STEPS_SHOWN = 12, 12
_PROSE_WIDTH = 100

sites = concise.sites
statistics = concise.statistics


def findings(result: Result) -> Iterator[Line]:
    excerpts = Excerpts(Texts(result.folder))
    for finding in result.findings:
        yield [(f"error[{finding.rule}]", ERROR), (f": {finding.message}", STRONG)]
        yield from _frames(finding, excerpts)
        if evidence := list(_evidence(finding, excerpts)):
            yield from [*evidence, ""]
        yield from _advice(finding)
        yield ""
    if not result.has_rewrites and any(map(may_have_rewrite, result.findings)):
        yield "`--diff` shows which of these can be rewritten, and `--fix` applies that."
    yield from summary.of_check(result)


def _frames(finding: Finding, excerpts: Excerpts) -> Iterator[Line]:
    own = entrance(finding)
    margin = len(str(max(finding.line, own.line if own else 0)))
    yield from _frame("-->", finding, release(finding), finding.label, margin, excerpts)
    if own:
        yield from _frame(":::", own, "", "leads there", margin, excerpts)


def _frame(arrow: str, at: Span, remark: str, label: str, margin: int, excerpts: Excerpts) -> Iterator[Line]:
    blank = " " * margin
    yield [(f"{blank}{arrow} ", MARGIN), f"{where(at.path, at.line)}:{at.column}{remark}"]
    if frame := excerpts.frame(at):
        rule = (f"{blank} |", MARGIN)
        yield [rule]
        yield [(f"{at.line:>{margin}} | ", MARGIN), frame.text]
        yield [rule, " " * (frame.start + 1), (f"{'^' * frame.width} {label}".rstrip(), ERROR)]
        yield [rule]


def _route(finding: Finding, excerpts: Excerpts) -> Iterator[tuple[str, str]]:
    """A long way is shortened in the middle, and sooner in a package than in the project."""

    def described(places: Sequence[Place]) -> list[tuple[str, str]]:
        return [(where(place.path, place.line), excerpts.step(place)) for place in places]

    for in_package, group in groupby(finding.route, lambda place: is_installed(place.path)):
        steps = list(group)
        first, last = _PACKAGE_STEPS_SHOWN if in_package else _PROJECT_STEPS_SHOWN
        if (hidden := len(steps) - first - last) > 1:
            yield from [*described(steps[:first]), ("...", f"{hidden:,} more calls"), *described(steps[-last:])]
        else:
            yield from described(steps)


def _evidence(finding: Finding, excerpts: Excerpts) -> Iterator[Line]:
    placed = [(other.label, where(other.path, other.line), other.message) for other in finding.related]
    if len(finding.route) > 1 or (finding.kind and finding.owners):
        placed += [("" if index else "route", *step) for index, step in enumerate(_route(finding, excerpts))]
    width = max((len(place) for _, place, _ in placed), default=0)
    for label, place, text in placed:
        yield [_label(label), (place.ljust(width + 2), FAINT), text]
    if len(finding.owners) > 1:
        for index, owner in enumerate(finding.owners[:_OWNERS_SHOWN]):
            yield [_label("" if index else "owners"), owner]
        if len(finding.owners) > _OWNERS_SHOWN:
            yield [_label(""), f"and {len(finding.owners) - _OWNERS_SHOWN:,} more"]
    if finding.only_if:
        yield [_label("only if"), " and ".join(finding.only_if)]
    if finding.value:
        yield [_label("value"), finding.value]
        yield [_label(""), f"({finding.certainty})"]
    elif finding.kind:
        yield [_label("call"), f"{finding.api} ({finding.certainty})"]
    for note in finding.notes:
        yield [_label(note.label), note.text]


def _label(word: str) -> tuple[str, str]:
    return f"  {word:<8} ", MARGIN


def _advice(finding: Finding) -> Iterator[Line]:
    for label, style, prose in (("why", STRONG, finding.why), ("fix", GOOD, finding.fix)):
        for index, line in enumerate(
            textwrap.wrap(prose, _PROSE_WIDTH, break_long_words=False, break_on_hyphens=False)
        ):
            yield ["       " if index else (f"  {label}: ", style), line]
    if finding.entry:
        yield ""
        yield from (f"       {line}".rstrip() for line in finding.entry.split("\n"))
