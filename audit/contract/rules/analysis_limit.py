from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from audit.contract.finding import Finding, Note
from audit.contract.review import Review
from audit.contract.rules.rule import Rule
from audit.facts import Owner, Place
from audit.limits import consequences

_ROOT = 'version = 1\n\n[[root]]\nfunction = "model.py::forward"\n'
_NESTED = "import torch\n\ndef forward(x: torch.Tensor):\n    sizes = {}\n    return x[: sizes{}]\n"
_OBJECT = Note("object", "Its fields may not be what the class declares: a tensor may stand for a number.")

RULE = Rule(
    name="analysis-limit",
    summary="A budget of the analysis cut a route, or cut a value that captured code then uses.",
    why="What lies past the cut was not checked, so a clean result would not mean that capture works.",
    fix="Annotate the value, state unknown settings with `assume`, or simplify the code. Or review what lies past this "
    "line, and dismiss the finding.",
    details="""\
The finding names the budget, and [the limits](limits.md) list them all. It is reported for every owner, since a site
past the cut would need an entry even in a kernel that declines. It can be dismissed or baselined, with the budget's
name as its `api`. Where an object, or a write to it, was cut and only its declaration is left, the finding is on its
class. Check that its constructor and its setters are given what it declares.""",
    failing={"model.py": _NESTED.format("[" * 13 + "x.max()" + "]" * 13, "[0]" * 13), "allowlist.toml": _ROOT},
    repair={"model.py": _NESTED.format("[len(x)]", "[0]")},
)


def check(review: Review) -> Iterator[Finding]:
    hits: dict[tuple[Place, str, bool], list[tuple[Owner, tuple[Place, ...]]]] = defaultdict(list)
    for owner in review.facts.owners:
        for hit in owner.limits:
            hits[hit.place, hit.budget, hit.hides_object].append((owner, hit.route))
    described = consequences() if hits else {}
    for (place, budget, hides_object), routes in hits.items():
        size = getattr(review.project.settings.limits, budget)
        what = (
            "the analysis did not see all that an object of this class holds"
            if hides_object
            else "the analysis stopped here"
        )
        yield RULE.for_routes(
            place,
            routes,
            f"{what}, at its budget `{budget}` of {size:,}",
            label="is not fully analysed",
            api=budget,
            notes=(Note("budget", described[budget]), *([_OBJECT] if hides_object else [])),
        )
