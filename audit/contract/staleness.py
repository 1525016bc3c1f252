"""Which entries and debts no longer match the code, and what would mend each."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from audit.config.allowlist import Allow, Dismiss, Entry
from audit.config.baseline import Debt
from audit.contract.excuses import Ledger, stems_from
from audit.contract.finding import Finding
from audit.contract.gaps import Gaps
from audit.contract.review import Review
from audit.contract.rules import stale_entry
from audit.contract.stale import Stale
from audit.errors import did_you_mean, did_you_mean_name
from audit.facts import Certainty, Site
from audit.wording import counted, listed, short

# Each suggestion searches every name in a file, and past the first screen nobody reads them.
_SUGGESTIONS = 25


class Search:
    def __init__(self, review: Review, ledger: Ledger, unexcused: Sequence[Finding]) -> None:
        self._review = review
        self._project = review.project
        self._facts = review.facts
        self._ledger = ledger
        self._gaps = Gaps(review, unexcused)
        self._reported = {finding.site for finding in (*unexcused, *ledger.baselined)}
        self._audited = set(self._project.settings.audited)
        self._defined = {path: set(names) for path, names in self._facts.definitions.items()}
        self._unreadable = {problem.path for problem in (*self._project.problems, *self._facts.problems)}
        # A missing file can cut any route, and a caller elsewhere can be all that shows a value to be on the device.
        self._sees_all = self._project.complete and not self._unreadable
        # Other roots or another threshold give other findings than those that were dismissed or recorded.
        self._comparable = self._sees_all and not self._project.roots and self._project.threshold == review.floor
        self._suggestions_left = _SUGGESTIONS
        self.held: list[tuple[str, str]] = []
        """The table and site of each entry that would be stale, were there no gap in the analysis."""

    def stale(self) -> Iterator[Stale]:
        """All but the excuses for `stale-entry`, which can only be judged by what this finds."""
        for index, entry in enumerate(self._review.allowlist.allow):
            if self._looked_at(entry.site):
                yield from self._allow(index, entry)
        for index, dismissal in enumerate(self._review.allowlist.dismiss):
            if dismissal.rule is None and self._looked_at(dismissal.site):
                yield from self._site_dismissal(index, dismissal)
        yield from self._excuses(self._ledger, for_staleness=False)

    def stale_excuses_for_staleness(self, ledger: Ledger) -> Iterator[Stale]:
        return self._excuses(ledger, for_staleness=True)

    def _excuses(self, ledger: Ledger, *, for_staleness: bool) -> Iterator[Stale]:
        def is_due(rule: str | None, site: str) -> bool:
            return rule is not None and (rule == stale_entry.RULE.name) == for_staleness and self._looked_at(site)

        for index, dismissal in enumerate(self._review.allowlist.dismiss):
            if is_due(dismissal.rule, dismissal.site):
                yield from self._rule_dismissal(index, dismissal, ledger)
        for index, debt in enumerate(self._project.baseline.debts):
            if is_due(debt.rule, debt.site):
                yield from self._debt(index, debt, ledger)

    def _allow(self, index: int, entry: Allow) -> Iterator[Stale]:
        def stale(cause: str, count: int = 0, owners: tuple[str, ...] = ()) -> Stale:
            return Stale(table="allow", index=index, site=entry.site, cause=cause, count=count, owners=owners)

        if cause := self._why_gone(entry.site):
            yield stale(cause, owners=entry.owners)
            return
        if not self._sees_all and not all(map(self._project.audits_every_match, entry.owners)):
            return
        present = sum(site.place not in self._review.dismissed for site in self._present(entry))
        if not present:
            if not self._holds("allow", entry.site, entry.owners, self._is_written(entry.site, entry.api)):
                yield stale(self._why_empty(entry), owners=entry.owners)
            return
        lost = {pattern: cause for pattern in entry.owners if (cause := self._why_lost(pattern, entry))}
        causes = list(lost.values())
        if present < entry.count and not self._holds("allow", entry.site, entry.owners, still_written=False):
            causes.append(f"{short(entry.site)} has {counted(present, 'site')}, fewer than `count` = {entry.count}")
        if causes:
            keep = not lost or len(lost) < len(entry.owners)
            count = entry.count if len(causes) == len(lost) else present
            yield stale("; ".join(causes), count if keep else 0, tuple(lost))
        elif not entry.owners and entry.site not in self._reported and self._overtaken(entry):
            yield stale("it has no `owner`, but a kernel or captured code reaches the site, and other entries cover it")

    def _site_dismissal(self, index: int, entry: Dismiss) -> Iterator[Stale]:
        sites = self._present(entry)
        doubtful = sum(site.certainty < Certainty.CERTAIN for site in sites)
        if doubtful >= entry.count or (len(sites) >= entry.count and entry.site in self._reported):
            return  # In the second case the certain site has a finding of its own, which says why.
        cause = self._why_gone(entry.site)
        is_faint = any(site.certainty < self._floor for site in self._review.sites_of(entry))
        if not cause and self._holds("dismiss", entry.site, (), is_faint):
            return
        if not sites:
            cause = cause or self._why_empty(entry)
        elif not doubtful:
            cause = "the site is certain, and a dismissal never covers a certain site"
        else:
            cause = (
                f"{short(entry.site)} has {counted(doubtful, 'site')} to dismiss, fewer than `count` = {entry.count}"
            )
        yield Stale(table="dismiss", index=index, site=entry.site, cause=cause, count=doubtful)

    def _rule_dismissal(self, index: int, entry: Dismiss, ledger: Ledger) -> Iterator[Stale]:
        needed = ledger.count_needed(entry)
        if needed >= entry.count or len(ledger.about(entry)) > needed:
            return  # In the second case a certain site has a finding of its own, which says why.
        cause = "" if needed else self._why_gone(entry.site)
        if not cause and self._comparable and not self._holds_excuse("dismiss", entry, [entry.api], None):
            findings = counted(needed, f"{entry.rule} finding")
            cause = f"{short(entry.site)} has {findings} to dismiss, fewer than `count` = {entry.count}"
        if cause:
            yield Stale(table="dismiss", index=index, site=entry.site, cause=cause, count=needed)

    def _debt(self, index: int, debt: Debt, ledger: Ledger) -> Iterator[Stale]:
        def stale(cause: str, count: int, **removed: tuple[str, ...]) -> Stale:
            return Stale(table="debt", index=index, site=debt.site, cause=cause, count=count, **removed)

        owed = ledger.owed(debt.site, debt.rule)
        if not owed and (cause := self._why_gone(debt.site)):
            yield stale(cause, 0)
        if not self._comparable or (not owed and cause):
            return
        paid = tuple((Counter(debt.calls or ()) - Counter(each.api or "" for each in owed)).elements())
        left = min(debt.count, len(owed) if debt.calls is None else len(debt.calls) - len(paid))
        if paid or left < debt.count:
            if not self._holds_excuse("debt", debt, paid or [None], debt.reached_by):
                findings = counted(left, f"{debt.rule} finding")
                lost = self._lost_origins(debt, owed, ledger) if left else ()
                yield stale(f"the debt is paid: {findings} left of {debt.count}", left, calls=paid, origins=lost)
        elif lost := self._lost_origins(debt, owed, ledger):
            yield stale(f"it is no longer reached by {listed(lost)}", left, origins=lost)

    def _lost_origins(self, debt: Debt, owed: Sequence[Finding], ledger: Ledger) -> tuple[str, ...]:
        owners = ledger.owners_of(owed)
        lost = [each for each in debt.reached_by or () if not any(stems_from(owner, {each}) for owner in owners)]
        if len(lost) == len(debt.reached_by or ()) and owners:
            return ()  # Probably a rename. The new owner's finding says so, and pruning would lose the record.
        return tuple(each for each in lost if not self._holds_excuse("debt", debt, debt.calls or [None], [each]))

    def _holds(self, table: str, site: str, patterns: Sequence[str], still_written: bool) -> bool:
        named = (owner for pattern in patterns for owner in self._review.owners_named(pattern))
        if held := self._gaps.may_hide(site, named if patterns else self._gaps.owners, still_written=still_written):
            self.held.append((table, site))
        return held or self._is_in_missing_package(table, site)

    def _holds_excuse(
        self, table: str, entry: Debt | Dismiss, apis: Sequence[str | None], origins: Sequence[str] | None
    ) -> bool:
        if entry.rule == stale_entry.RULE.name:
            return False
        owners = [owner for owner in self._gaps.owners if origins is None or stems_from(owner, set(origins))]
        is_written = any(self._is_written(entry.site, api) for api in apis)
        if held := self._gaps.may_hide(entry.site, owners, still_written=is_written):
            self.held.append((table, entry.site))
        return held or self._is_in_missing_package(table, entry.site)

    def _is_in_missing_package(self, table: str, site: str) -> bool:
        if missing := _top_level(site) in self._gaps.missing_packages:
            self.held.append((table, site))
        return missing

    def _is_written(self, function: str, api: str | None) -> bool:
        """As far as can be told. An installed or excluded function is only looked at when it is reached."""
        sites = self._review.sites_in(function)
        return _path(function) not in self._audited or any(
            api in (None, each.api) and not each.guarded for each in sites
        )

    def _looked_at(self, name: str) -> bool:
        path = _path(name)
        if any(path == other or path.startswith(f"{other}/") for other in self._unreadable):
            return False
        if path in self._audited or not self._project.partial:
            return True
        in_audited_folder = any(folder == "." or path.startswith(f"{folder}/") for folder in self._project.folders)
        return in_audited_folder and not os.path.lexists(self._project.folder / path)

    def _why_gone(self, name: str) -> str:
        path, _, symbol = name.rpartition("::")
        if self._review.sites_in(name) or _top_level(name) in self._gaps.missing_packages:
            return ""
        if path in self._defined:
            gone = symbol != "<module>" and symbol not in self._defined[path]
            return f"{path} has no function {symbol}{self._suggestion(name)}" if gone else ""
        folders = self._project.settings.folder, *self._project.settings.package_folders
        if any(os.path.lexists(os.path.join(folder, path)) for folder in folders):
            return ""
        return f"there is no file {path}{self._suggestion(name)}"

    def _suggestion(self, name: str) -> str:
        self._suggestions_left -= 1
        return did_you_mean_name(name, self._facts.definitions) if self._suggestions_left >= 0 else ""

    @property
    def _floor(self) -> Certainty:
        return self._review.floor if self._sees_all else Certainty.POSSIBLE

    def _present(self, entry: Entry) -> list[Site]:
        return [site for site in self._review.sites_of(entry) if not site.guarded and site.certainty >= self._floor]

    def _why_empty(self, entry: Entry) -> str:
        function, sites = short(entry.site), self._review.sites_of(entry)
        if any(site.place in self._review.dismissed for site in sites):
            return f"the site in {function} is dismissed"
        if any(site.guarded for site in sites):
            return f"the site in {function} is now guarded"
        if sites:
            return f"the site in {function} is less certain than the threshold"
        if entry.api and (others := {site.api for site in self._review.sites_in(entry.site)}):
            return f"{function} no longer calls {entry.api}{did_you_mean(entry.api, others)}"
        if _path(entry.site) not in self._audited:
            return f"{_path(entry.site)} is not audited, and no owner reaches a site in {function}"
        return f"{function} no longer has a site"

    def _why_lost(self, pattern: str, entry: Allow) -> str:
        owners = self._review.owners_named(pattern)
        if not self._review.owners_relying_on(entry).isdisjoint((owner.name, owner.kind) for owner in owners):
            return ""
        defined = pattern.rpartition("::")[2] in self._defined.get(_path(pattern), ())
        if not self._sees_all and (self._unreadable or (defined and not any(o.kind != "kernel" for o in owners))):
            return ""  # A subclass in a file that was not audited may be what reaches it.
        if not owners:
            if defined:
                return f"the owner {pattern} is not a kernel, a root, a tracked function or a region's function"
            return f"the owner {pattern} is gone{self._suggestion(pattern)}"
        if self._holds("allow", entry.site, [pattern], still_written=True):
            return ""
        if any(place.name == entry.site for owner in owners for place in owner.guarded):
            return f"the site is now guarded on every route from {short(pattern)}"
        return f"{short(pattern)} no longer reaches the site"

    def _overtaken(self, entry: Allow) -> bool:
        """An entry that says no capture reaches its sites, while each of them is reached."""
        visits = self._review.reaches_by_function.get(entry.site, ())
        reached = {
            visit.reach.site.place for visit in visits if visit.owner.kind not in ("tracked", "compiled")
        } | self._review.dismissed
        return all(site.place in reached for site in self._present(entry)) and not self._review.owners_relying_on(entry)


def _path(name: str) -> str:
    return name.rpartition("::")[0]


def _top_level(name: str) -> str:
    return _path(name).partition("/")[0].removesuffix(".py")
