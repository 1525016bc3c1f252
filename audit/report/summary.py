"""The last lines of a run: its verdict, what it checked and what it took on trust."""

from __future__ import annotations

from collections.abc import Iterator

from audit.contract.verdict import Listing, Result, Summary
from audit.report.terminal import ERROR, GOOD, WARNING, Line
from audit.wording import counted

_PARTIAL = "This run is partial: it audited only the given paths and roots, what they reach, and what reaches them."


def of_check(result: Result) -> Iterator[Line]:
    summary = result.summary
    yield _verdict(result)
    yield f"Checked {counted(summary.files, 'file')}: {', '.join(_checked(summary))}."
    trusted = list(_trusted(summary))
    yield [("Taken on trust", WARNING if trusted else ""), f": {', '.join(trusted) or 'nothing'}."]
    if summary.older:
        yield f"Not shown: {counted(summary.older, 'finding')} that {summary.since} has too."
    if summary.partial:
        yield _PARTIAL


def of_sites(listing: Listing) -> Iterator[Line]:
    guarded = sum(site.guarded for site in listing.sites)
    yield f"{counted(len(listing.sites), 'site')} ({guarded:,} guarded) in {counted(listing.files, 'file')}."
    if listing.problems:
        yield [(f"The list is incomplete: {counted(len(listing.problems), 'error')}.", ERROR)]


def _verdict(result: Result) -> Line:
    findings = counted(len(result.findings), "finding")
    if result.problems:
        return [
            (f"The check is incomplete: {counted(len(result.problems), 'error')}, and {findings} in the rest.", ERROR)
        ]
    since = "" if result.summary.since is None else f" since {result.summary.since}"
    return [(f"{findings}{since}.", ERROR) if result.findings else (f"No findings{since}.", GOOD)]


def _checked(summary: Summary) -> Iterator[str]:
    if summary.kernels:
        yield f"{counted(summary.kernels, 'kernel')} ({summary.kernels - summary.captured_kernels:,} can decline)"
    for number, noun in ((summary.roots, "root"), (summary.regions, "region"), (summary.tracked, "tracked function")):
        if number:
            yield counted(number, noun)
    yield counted(summary.sites, "site") + (f" ({summary.guarded:,} guarded)" if summary.guarded else "")
    yield counted(summary.entries, "allowlist entry", "allowlist entries")


def _trusted(summary: Summary) -> Iterator[str]:
    if summary.can_decline:
        yield counted(summary.can_decline, "can-decline entry", "can-decline entries")
    if summary.keyed_warm_ups:
        yield counted(summary.keyed_warm_ups, "warm-up entry", "warm-up entries") + " on a keyed cache"
    for number, noun, remark in (
        (summary.dismissed, "dismissed site", ""),
        (summary.baselined, "baselined site", " (debt, not review)"),
        (summary.cleared, "site", " cleared by configured guards, exits or assumptions"),
        (summary.untraced, "owner", " too large to trace, where two names are taken for two objects"),
        (summary.unresolved, "unresolved call", " in captured code"),
        (summary.unresolved_in_declining_kernels, "unresolved call", " in kernels that can decline"),
    ):
        if number:
            yield counted(number, noun) + remark
