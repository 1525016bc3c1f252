from __future__ import annotations

from collections.abc import Iterator

from audit.contract.finding import Finding
from audit.contract.review import Review
from audit.contract.rules.examples import graphed
from audit.contract.rules.replay.lives import (
    Fault,
    Step,
    by_subject,
    does,
    following,
    function_of,
    replayed,
    report,
)
from audit.contract.rules.rule import Rule
from audit.facts import Does, Life

_LOOP = (
    "results = []\nfor _ in range(2):\n    x += 1\n    graph.replay()\n    results.append({})\nprint(sum(results))\n"
)

RULE = Rule(
    name="overwritten-output",
    summary="A graph's output, or a view of it, is kept across a later replay and then read.",
    why="Every replay writes its outputs to the same buffers, so an earlier result becomes the latest one.",
    fix="Copy the output before the next replay, with clone() or copy().",
    details="""\
An output is kept when it is stored or returned after a replay. One that is used before the next replay is fine. This
is the one replay rule that applies to the graphs of `torch.compile`.""",
    failing=graphed("", "y = x * 2", _LOOP.format("y")),
    repair=graphed("", "y = x * 2", _LOOP.format("y.clone()")),
)


def check(review: Review) -> Iterator[Finding]:
    return report(RULE, review, _faults)


def _faults(life: Life) -> Iterator[Fault]:
    reads = by_subject(life, Does.READS)
    for kept in (each for each in life.effects if each.does is Does.KEEPS and each.subject in reads):
        # A reference to state is meant to follow it, unless it is compared with what the state is now.
        read = next(
            (each for each in life.effects if each.does is Does.READS and each.subject == kept.subject and each.other),
            None if kept.other else reads[kept.subject],
        )
        found = following(life, kept, does(Does.REPLAYS), lambda each, read=read: each is read)  # type: ignore[misc]
        if found:
            yield Fault(
                kept,
                kept.name,
                f"{kept.name} is a graph's output, and a later replay overwrites it before it is read",
                "keeps the output's own buffer",
                (
                    replayed(found[0], " again"),
                    Step("read", found[1], f"{function_of(found[1])} gets the later values"),
                ),
            )
