"""Where the analysis lost sight of a route. An entry that seems stale may still be needed behind such a gap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from audit.contract.finding import Finding
from audit.contract.review import Review
from audit.contract.rules import analysis_limit, unresolved_call
from audit.facts import Owner


class Gaps:
    def __init__(self, review: Review, unexcused: Sequence[Finding]) -> None:
        self._review = review
        rules = unresolved_call.RULE.name, analysis_limit.RULE.name
        self._newly_blind = {name for finding in unexcused if finding.rule in rules for name in finding.owners}
        self._in_sight: dict[str, set[str]] = {}

    @cached_property
    def owners(self) -> list[Owner]:
        return [owner for owner in self._review.facts.owners if _has_gaps(owner)]

    @cached_property
    def missing_packages(self) -> set[str]:
        return {call.package for owner in self.owners for call in owner.unresolved if call.package}

    @cached_property
    def _annotated(self) -> set[str]:
        return set(self._review.facts.annotated)

    def may_hide(self, function: str, owners: Iterable[Owner], *, still_written: bool) -> bool:
        """Whether one of the owners may reach, through a gap, a site in a function that it is not seen to run.

        Only a caller may show an expression to be a site. So a site can vanish with its route, and behind a gap that
        nobody has accepted yet, it need not be `still_written` in the function on its own, unless that is annotated.
        """
        if not still_written and function in self._annotated:
            return False
        return any(
            _has_gaps(owner)
            and (still_written or owner.name in self._newly_blind or not owner.captured)
            and function not in self._seen_by(owner)
            for owner in owners
        )

    def _seen_by(self, owner: Owner) -> set[str]:
        key = f"{owner.kind} {owner.name}"
        if key not in self._in_sight:
            places = [owner.place, *owner.entry_points, *owner.guarded, *(site.place for site in owner.cleared)]
            places += [place for reach in owner.reaches for place in reach.route]
            places += [place for call in owner.unresolved for place in (call.place, *call.route)]
            places += [place for hit in owner.limits for place in (hit.place, *hit.route)]
            self._in_sight[key] = {place.name for place in places}
        return self._in_sight[key]


def _has_gaps(owner: Owner) -> bool:
    return owner.has_gaps or bool(owner.limits) or any(call.kind == "unknown" for call in owner.unresolved)
