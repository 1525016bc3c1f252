"""One way to break the contract, and the intact project that mutants are made from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from audit.config.allowlist import Allow, Allowlist
from audit.contract.finding import Finding
from audit.contract.review import Review, Visit
from audit.facts import Facts
from audit.fixes.source import Sources, Splice


class Mutant(NamedTuple):
    mutation: str
    target: str
    rule: str
    """The rule that must fire."""
    site: str = ""
    owner: str = ""
    """Where it must fire, and for whom. Empty means any."""
    edits: tuple[Splice, ...] = ()
    allowlist: Allowlist | None = None
    batch: str = ""
    """Mutants that each add code of their own, and name it as their `site`, can be tried in one run."""

    def killed_by(self, finding: Finding) -> bool:
        return finding.rule == self.rule and self.site in ("", finding.site) and self.owner in ("", *finding.owners)


class Skipped(NamedTuple):
    """A mutation that was considered, and for which no rule is expected."""

    mutation: str
    target: str
    cause: str


Attempts = Iterator[Mutant | Skipped]


class Subject(NamedTuple):
    review: Review
    sources: Sources
    analyse: Callable[[tuple[Splice, ...]], Facts]

    def listed_owners(self) -> Iterator[tuple[Allow, Visit]]:
        """Each entry with each owner that relies on it, and one of the sites that it covers for that owner."""
        seen = set()
        for visit in self.review.visits:
            for entry in visit.upheld:
                if entry.owners and (entry, visit.owner.name) not in seen:
                    seen.add((entry, visit.owner.name))
                    yield entry, visit
