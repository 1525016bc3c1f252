from __future__ import annotations

from collections.abc import Iterator

from audit.contract.finding import Finding
from audit.contract.review import Review, Visit, can_decline
from audit.contract.rules import examples
from audit.contract.rules.rule import Rule, by_site, subject
from audit.facts import Proof

_INIT = """\
    def __init__(self, on_host, verbose):
        self.on_host = on_host
        self.verbose = verbose

"""
_RESULT = "int(x.sum()) if self.on_host or self.verbose else x.sum()"

RULE = Rule(
    name="decline-misses-path",
    summary="The owner can decline, but it is not proved to decline whenever the site can run.",
    why="In a state where the kernel says supported and the site still runs, the gate lets a failing capture begin.",
    fix="Widen the refusal to every state in which the site runs, or narrow the condition around the site.",
    details="""\
The condition under which the site runs is compared with the one under which the owner declines, both as conditions on
`self`. If some state makes the first true and the second false, the finding shows that state.

The proof is undecided when the site depends on more than `self`, or when the route writes an attribute that the
refusal tests. Then `premise = "can-decline"` takes the entry on trust: the summary counts it, and `--strict` reports
it under this rule. That premise does not excuse a refuted proof.""",
    failing={
        "count.py": examples.kernel("return False if self.on_host else True", _INIT, _RESULT),
        "allowlist.toml": examples.allowlist(),
    },
    repair={"count.py": examples.kernel("return False if self.on_host or self.verbose else True", _INIT, _RESULT)},
)


def check(review: Review) -> Iterator[Finding]:
    for visits in by_site(visit for visit in review.visits if _fails(visit, review.strict)):
        # A counterexample says more than a short route does.
        visits.sort(key=lambda visit: visit.reach.proof is not Proof.REFUTED)
        reach, owner = visits[0].reach, subject(visits)
        if reach.proof is Proof.REFUTED:
            state = f"with {reach.state}, " if reach.state else ""
            message = f"{owner} can decline, but {state}it says supported and line {reach.site.place.line} runs"
            yield RULE.for_visits(visits, message)
        elif reach.proof is Proof.PROVED:
            message = f"the entry for {owner} says can-decline, which --strict does not accept"
            yield RULE.for_visits(visits, message, fix="The refusal is proved: remove `premise` from the entry.")
        else:
            message = f"{owner} can decline, but whether it does whenever this runs is undecided"
            fix = "Make the site and the refusal depend on the same attributes of `self`, set before the gate."
            if not review.strict:
                fix += ' To take it on trust instead, set premise = "can-decline".'
            yield RULE.for_visits(visits, f"{message}: {reach.state}" if reach.state else message, fix=fix)


def _fails(visit: Visit, strict: bool) -> bool:
    if not (visit.claims_to_decline and can_decline(visit.owner)):
        return False
    return not visit.upheld or (strict and any(entry.premise == "can-decline" for entry in visit.entries))
