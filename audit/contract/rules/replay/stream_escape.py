from __future__ import annotations

from collections.abc import Iterator

from audit.contract.finding import Finding
from audit.contract.review import Review
from audit.contract.rules.examples import graphed
from audit.contract.rules.replay.lives import (
    Fault,
    Step,
    by_subject,
    report,
)
from audit.contract.rules.rule import Rule
from audit.facts import Does, Effect, Life

_FORKED = """\
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    y = x * 2
"""

RULE = Rule(
    name="stream-escape",
    summary="Work under capture goes to a stream that was not forked from the capturing one, or a fork is not joined.",
    why="A capture follows only the streams that wait for it, and it must wait for each of them before it ends.",
    fix="Have the stream wait for the capturing one before its work, and the capturing one wait for it afterwards.",
    details="""\
A stream is forked when it waits for an event that was recorded under capture, and is joined when the capturing stream
has waited for all of its work. Work on a stream that is not forked runs once, at once, and is no part of the graph. A
fork that is not joined makes the capture fail where it ends. A wait for a stream that is not forked, or for an event
from before the capture, fails at once. It is quiet about a stream that unseen code may fork or join.""",
    failing=graphed("side = torch.cuda.Stream()\n", _FORKED, ""),
    repair=graphed("side = torch.cuda.Stream()\n", _FORKED + "torch.cuda.current_stream().wait_stream(side)", ""),
)


def check(review: Review) -> Iterator[Finding]:
    return report(RULE, review, _faults)


def _faults(life: Life) -> Iterator[Fault]:
    hidden = by_subject(life, Does.HIDES)
    if life.maker == "compiler" or 0 in hidden:
        return
    # For each stream that is a part of the capture, and each event on one: the launches that it follows. They go by
    # position, since those of a loop are equal.
    streams: dict[int, set[int]] = {stream: set() for stream in (0, *hidden)}
    events: dict[int, set[int]] = {}
    forks: dict[int, Effect] = {}
    escaped: dict[int, Effect] = {}
    waits: list[Effect] = []
    for position, effect in enumerate(life.effects):
        if effect.does is Does.MARKS and effect.other in streams:
            events[effect.subject] = set(streams[effect.other])
        elif effect.does is Does.WAITS and effect.other in events:
            forks.setdefault(effect.subject, effect)
            streams.setdefault(effect.subject, set()).update(events[effect.other])
        elif effect.does is Does.DEPENDS and effect.subject in streams and effect.other not in events:
            waits.append(effect)
        elif effect.does is Does.LAUNCHES and effect.subject in streams:
            streams[effect.subject].add(position)
        elif effect.does is Does.LAUNCHES:
            escaped.setdefault(effect.subject, effect)
        elif effect.does is Does.ENDS:
            streams[0] = streams[0].union(*(streams[each] for each in hidden))
            yield from _unjoined(life, streams, forks, effect)
            break
    begun = Step("captured", Effect(Does.ENDS, life.place), "the capture is on another stream")
    for launch in escaped.values() if life.maker == "capture" else ():
        message = "this work goes to a stream that is no part of the capture, so no replay runs it"
        yield Fault(launch, "unforked stream", message, "runs once, outside the graph", (begun,))
    # A wait for escaped work is the same fault. One under a test of unknown outcome may be for eager calls only.
    for wait in (each for each in waits if life.maker == "capture" and not escaped and not each.path):
        yield Fault(
            wait,
            "wait for uncaptured work",
            "the capture waits for work that is no part of it",
            "makes the capture fail",
            (begun._replace(message="the capture begins"),),
            "Wait before the capture and before each replay, or fork that stream under capture.",
        )


def _unjoined(life: Life, streams: dict[int, set[int]], forks: dict[int, Effect], end: Effect) -> Iterator[Fault]:
    for stream, work in streams.items():
        launches = [life.effects[position] for position in work - streams[0]]
        left = [each for each in launches if each.subject == stream and end.can_follow(each)]
        if left:
            yield Fault(
                min(left, key=lambda each: each.place),
                "unjoined stream",
                "the capture ends before it has waited for this work on a forked stream",
                "is never joined",
                (Step("forked", forks[stream], "the stream joins the capture"), Step("ended", end, "the capture ends")),
                "Have the capturing stream wait for the forked one after this work.",
            )
