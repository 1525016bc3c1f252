from __future__ import annotations

from collections.abc import Iterator

from audit.contract.finding import EFFECTS, Finding
from audit.contract.review import Review, can_decline
from audit.contract.rules import examples
from audit.contract.rules.rule import Rule, by_site, subject

RULE = Rule(
    name="owner-cannot-decline",
    summary="A listed owner, or a subclass of it that reaches the site, never declines capture.",
    why="The entry excuses the site only because its owner is never captured. This owner is, and capture will fail.",
    fix="Have the owner decline capture whenever the site can run, or remove the site.",
    details="""\
It is reported in place of `sync-in-capture`. Each class is judged by the `capture_support` that it resolves to, so a
subclass that overrides a refusal is caught. A refusal in a comment, a string or dead code does not count, and neither
does one that can't be resolved. Roots and regions have no way to decline.""",
    failing={"count.py": examples.kernel("return True"), "allowlist.toml": examples.allowlist()},
    repair={"count.py": examples.kernel()},
)


def check(review: Review) -> Iterator[Finding]:
    claims = (visit for visit in review.visits if visit.claims_to_decline and not visit.upheld)
    for visits in by_site(visit for visit in claims if not can_decline(visit.owner)):
        effect = EFFECTS[visits[0].reach.site.kind]
        message = f"{subject(visits)} {effect} and is listed as declining capture, but it never declines"
        is_kernel = visits[0].owner.kind == "kernel"
        yield RULE.for_visits(
            visits, message, fix=RULE.fix if is_kernel else "Only a kernel can decline. Remove the site."
        )
