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
from audit.facts import Does, Effect, Life

RULE = Rule(
    name="stale-buffer",
    summary="A buffer that a graph uses is rebound, replaced or freed, and the graph is then replayed.",
    why="A graph keeps addresses, not names. The replay raises nothing and computes on the old data.",
    fix="Copy the new data into the buffer that was recorded, or capture again.",
    details="""\
The rule fires if a variable, an attribute, an item or a parameter's storage that captured code read is given another
buffer before a replay; if nothing keeps a recorded buffer alive; if the graph reads a copy, or a result, of an
array that the program then refills; or if captured code rebinds its state, so that each replay starts from the
same values. The last needs no replay in sight, so it is also reported in a root or a kernel.""",
    failing=graphed("", "y = x * 2", 'x = torch.ones(8, device="cuda")\ngraph.replay()\n'),
    repair=graphed("", "y = x * 2", 'x.copy_(torch.ones(8, device="cuda"))\ngraph.replay()\n'),
)


def check(review: Review) -> Iterator[Finding]:
    return report(RULE, review, _faults)


def _faults(life: Life) -> Iterator[Fault]:
    if life.maker == "compiler":
        return
    uses = by_subject(life, Does.USES_BUFFER)
    rebound = list(_rebound(life, uses))
    yield from rebound or _freed(life, uses)
    for subject, carry in by_subject(life, Does.CARRIES).items():
        found = following(life, carry, does(Does.REPLAYS), does(Does.REPLAYS))
        # `x = f(x)` is often just the next layer. It is state only if nothing is ever fed into the first `x`.
        if (found or life.maker == "caller") and subject not in by_subject(life, Does.REFILLS):
            yield Fault(
                carry,
                carry.name,
                f"each replay starts from the {carry.name} of before the capture",
                "now names a new tensor, which the graph never reads",
                (
                    *([_recorded(uses[subject])] if subject in uses else []),
                    *(replayed(each, " again") for each in found[1:]),
                ),
                f"Update it in place, as with {carry.name}.copy_(...) or {carry.name}[...] = ....",
                rebinds=True,
            )


def _recorded(use: Effect) -> Step:
    return Step("recorded", use, f"{function_of(use)} has work that uses {use.name or 'it'}")


def _rebound(life: Life, uses: dict[int, Effect]) -> Iterator[Fault]:
    copies = {subject: each for subject, each in by_subject(life, Does.STORES).items() if each.other}
    refilled = by_subject(life, Does.REFILLS)
    fills = [each for subject, each in by_subject(life, Does.FILLS_SOURCE).items() if subject not in refilled]
    in_vain = [(fill, replay) for fill in fills for replay in following(life, fill, does(Does.REPLAYS))]
    for change, replay in [*changed_then_replayed(life, uses), *in_vain]:
        steps = _recorded(uses[change.subject]), replayed(replay)
        if (copy := copies.get(change.subject)) is not None:
            yield Fault(
                change,
                change.name,
                f"the graph reads a tensor that was made from {change.name} before the capture",
                "does not reach that tensor",
                (Step("made", copy, "this makes a new tensor"), *steps),
                "Make it under capture, or write to it.",
            )
        else:
            message = f"the graph still uses the tensor that {change.name} held when it was captured"
            yield Fault(change, change.name, message, "now names a new tensor", steps, rebinds=True)


def _freed(life: Life, uses: dict[int, Effect]) -> Iterator[Fault]:
    for subject, freed in by_subject(life, Does.FREES).items():
        yield Fault(
            freed,
            freed.name,
            "the graph uses a buffer that nothing keeps alive",
            "is freed before the replay",
            (_recorded(uses[subject]), *map(replayed, following(life, freed, does(Does.REPLAYS)))),
            "Keep a reference to it for as long as the graph is replayed.",
        )
