from __future__ import annotations

from collections.abc import Iterator

from audit.contract.finding import Finding
from audit.contract.review import Review
from audit.contract.rules.examples import graphed
from audit.contract.rules.replay.lives import (
    Fault,
    Step,
    by_subject,
    changed_then_replayed,
    does,
    following,
    function_of,
    replayed,
    report,
)
from audit.contract.rules.rule import Rule
from audit.facts import Does, Life

RULE = Rule(
    name="frozen-value",
    summary="A host value decides recorded work, and can differ at a replay.",
    why="A graph keeps the numbers, sizes and branches that it was captured with. The replay raises nothing.",
    fix="Keep the value in a tensor on the GPU and fill that in place, or capture again when it changes.",
    details="""\
A host value decides recorded work when it is an argument, a bound of a slice, the length of a loop, or the test of a
branch that has device work. The rule fires if the value comes from a clock or a host generator that is read under
capture, or if it changes afterwards and the graph is then replayed. A constant is fine. So are a value in the key that
picks the graph, and a change that a new capture follows.""",
    failing=graphed("scale = 1.0\n", "y = x * scale", "scale = 0.5\ngraph.replay()\n"),
    repair=graphed('scale = torch.ones((), device="cuda")\n', "y = x * scale", "scale.fill_(0.5)\ngraph.replay()\n"),
)


def check(review: Review) -> Iterator[Finding]:
    return report(RULE, review, _faults)


def _faults(life: Life) -> Iterator[Fault]:
    if life.maker == "compiler":
        return
    uses = by_subject(life, Does.USES_VALUE)
    for subject, draw in by_subject(life, Does.DRAWS).items():
        recorded = Step("recorded", uses[subject], f"{function_of(uses[subject])} has work that depends on it")
        yield Fault(
            draw,
            draw.name,
            f"every replay uses the value that {draw.name} gave during capture",
            "runs once, on the host",
            (recorded, *map(replayed, following(life, draw, does(Does.REPLAYS)))),
            "Draw it on the GPU, or copy it into a static tensor before each replay.",
        )
    fills = by_subject(life, Does.REFILLS)
    for subject, call in by_subject(life, Does.OMITS).items():
        for replay in following(life, fills[subject], does(Does.REPLAYS)):
            yield Fault(
                call,
                call.name,
                f"the graph was captured without {call.name}, and no replay reads it",
                f"leaves out {call.name}",
                (Step("filled", fills[subject], f"eager calls pass this as {call.name}"), replayed(replay)),
                "Pass it in the captured call too, or capture one graph with it and one without.",
            )
    for change, replay in changed_then_replayed(life, uses):
        use = uses[change.subject]
        yield Fault(
            change,
            change.name,
            f"the graph still uses the value that {use.name} had when it was captured",
            "changes it on the host only",
            (Step("recorded", use, f"{function_of(use)} has work that depends on {use.name}"), replayed(replay)),
        )
