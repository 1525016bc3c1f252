from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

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
from audit.facts import Does, Effect, Life

_COUNTED = "    graph.replay()\n{}print(steps[0])\n"

RULE = Rule(
    name="lost-effect",
    summary="Captured code changes host state, and the program relies on that happening at each replay.",
    why="A replay runs the recorded GPU work and no Python, so the change happens once, during capture.",
    fix="Make the change where the graph is replayed, or keep the state in a tensor that is updated in place.",
    details="""\
The rule fires if captured code counts, adds or appends on the host, and either recorded work depends on the result or
the program reads it after replays. It also fires if captured code sets a value that the program then resets, and reads
after a replay. State that nothing relies on, such as a cache or a reference to an output, is fine. In a root or a
kernel, where no replay is in sight, it fires on a count that is an argument or an index of recorded work.""",
    failing=graphed("steps = [0]\n", "x += 1\nsteps[0] += 1", "for _ in range(3):\n" + _COUNTED.format("")),
    repair=graphed("steps = [0]\n", "x += 1", "for _ in range(3):\n" + _COUNTED.format("    steps[0] += 1\n")),
)


def check(review: Review) -> Iterator[Finding]:
    return report(RULE, review, _faults)


def _faults(life: Life) -> Iterator[Fault]:
    if life.maker == "caller":
        uses = by_subject(life, Does.READS)
        for subject, change in by_subject(life, Does.ACCUMULATES).items():
            yield _fault(change, Step("used", uses[subject], f"recorded work depends on {change.name}"))
    if life.maker != "capture":
        return
    replay = does(Does.REPLAYS)
    for subject, change in by_subject(life, Does.ACCUMULATES, Does.APPENDS).items():
        read = does(Does.READS, subject)
        # The first replay makes up for the work that the capture did not run.
        is_input = change.does is Does.APPENDS and subject in by_subject(life, Does.REFILLS)
        if (
            not is_input
            and not _takes_turns(life, subject)
            and (found := following(life, change, read, does(Does.ENDS), replay, replay))
        ):
            yield _fault(change, Step("used", found[0], f"recorded work depends on {change.name}"), found[3])
        elif change.other and (subject in by_subject(life, Does.KEYS) or following(life, change, replay, read, replay)):
            continue  # It is a list of outputs.
        elif (found := following(life, change, replay, replay, read)) and not _is_kept_up(life, found[0], subject):
            yield _fault(change, Step("read", found[2], f"{function_of(found[2])} relies on {change.name}"), found[1])
    for subject, store in by_subject(life, Does.STORES).items():
        found = () if store.other else following(life, store, does(Does.CHANGES, subject), replay)
        if found and (read_at := _read_before_a_write(life, found[1], subject)):
            reset = Step("reset", found[0], f"{function_of(found[0])} gives it another value")
            fault = _fault(store, Step("read", read_at, f"{function_of(read_at)} relies on {store.name}"), found[1])
            fix = "Set it again beside each replay. If it names an output, give the new value another name."
            yield fault._replace(steps=(reset, *fault.steps), fix=fix)


def _takes_turns(life: Life, subject: int) -> bool:
    """Whether the graph of another phase is replayed between any two replays of this one."""
    is_phase = does(Does.PHASES, subject)
    turns = [each for each in life.effects if each.does is Does.REPLAYS or is_phase(each)]
    return any(map(is_phase, turns)) and all(is_phase(a) or is_phase(b) for a, b in pairwise(turns))


def _is_kept_up(life: Life, replay: Effect, subject: int) -> bool:
    """Whether the program itself makes the change beside each replay."""
    writes = Does.CHANGES, Does.RESTORES
    return bool(
        following(life, replay, lambda each: each.does in writes and each.subject == subject and each.other > 0)
    )


def _read_before_a_write(life: Life, replay: Effect, subject: int) -> Effect | None:
    found = following(life, replay, lambda each: each.subject == subject and each.does is not Does.REFILLS)
    return found[0] if found and found[0].does is Does.READS else None


def _fault(change: Effect, reliance: Step, *replay: Effect) -> Fault:
    message = f"{change.name} changes once, during capture, and not at each replay"
    return Fault(change, change.name, message, "a replay does not run this", (*map(replayed, replay), reliance))
