"""What the replay rules have in common: ways to read a life, and the shape of a finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from audit.contract.finding import Finding, Related
from audit.contract.review import Review
from audit.contract.rules.rule import Rule
from audit.facts import Does, Effect, Life
from audit.wording import short


class Step(NamedTuple):
    """One of the places that prove a fault."""

    label: str
    effect: Effect
    message: str


class Fault(NamedTuple):
    effect: Effect
    """Where the finding is."""
    name: str
    """What it is about. Dismissals and debts go by this."""
    message: str
    label: str
    steps: tuple[Step, ...]
    fix: str = ""
    rebinds: bool = False


def report(rule: Rule, review: Review, find: Callable[[Life], Iterable[Fault]]) -> Iterator[Finding]:
    """One finding for each place, however many graphs have the fault."""
    groups: dict[object, list[tuple[Life, Fault]]] = defaultdict(list)
    for life in review.facts.lives:
        for fault in find(life):
            groups[fault.effect.place].append((life, fault))
    captures = {owner.name: owner.place for owner in review.facts.owners if owner.kind == "region"}
    for group in groups.values():
        first, fault = group[0]
        if first.maker == "caller" and first.owner in captures:
            begun = Step("captured", Effect(Does.ENDS, captures[first.owner]), "the capture that leads here begins")
            fault = fault._replace(steps=(begun, *fault.steps))
        related = [
            Related(label=label, path=effect.place.path, line=effect.place.line, message=message)
            for label, effect, message in fault.steps
        ]
        yield rule.at(
            fault.effect.place,
            fault.message,
            api=fault.name,
            label=fault.label,
            owners=tuple(sorted({life.owner for life, _ in group})),
            captured=True,
            rebinds=fault.rebinds,
            related=tuple(related),
            fix=fault.fix or rule.fix,
        )


def function_of(effect: Effect) -> str:
    name = short(effect.place.name)
    return "the script" if name.endswith("<module>") else f"{name}()"


def replayed(effect: Effect, manner: str = "") -> Step:
    return Step("replayed", effect, f"{function_of(effect)} replays the graph{manner}")


def by_subject(life: Life, *kinds: Does) -> dict[int, Effect]:
    """The first effect of these kinds on each subject."""
    return {each.subject: each for each in reversed(life.effects) if each.does in kinds}


def following(life: Life, first: Effect, *steps: Callable[[Effect], bool]) -> Sequence[Effect]:
    """After `first`, one effect for each step, in order and in one run of the program. Empty if there are none."""
    found = [first]
    start = next(position for position, each in enumerate(life.effects) if each is first)
    for effect in life.effects[start + 1 :]:
        if steps[len(found) - 1](effect) and effect.can_follow(*found):
            found.append(effect)
            if len(found) > len(steps):
                return found[1:]
    return ()


def does(kind: Does, subject: int | None = None) -> Callable[[Effect], bool]:
    return lambda effect: effect.does is kind and subject in (None, effect.subject)


def changed_then_replayed(life: Life, subjects: dict[int, Effect]) -> Iterator[tuple[Effect, Effect]]:
    """Each change to one of the subjects that still stands at a replay, with that replay."""
    keys = by_subject(life, Does.KEYS)
    standing: list[Effect] = []
    refills: list[Effect] = []
    for effect in life.effects:
        if effect.does is Does.REPLAYS:
            for change in [each for each in standing if effect.can_follow(each)]:
                standing.remove(change)
                # Whoever copies into the recorded buffer knows that the name no longer leads to it.
                if not any(each.subject == change.subject and effect.can_follow(each) for each in refills):
                    yield change, effect
            refills = [each for each in refills if not effect.can_follow(each)]
        elif effect.subject not in subjects or effect.subject in keys:
            continue
        elif effect.does is Does.REFILLS:
            refills.append(effect)
        elif effect.does in (Does.CHANGES, Does.RESTORES):
            is_undone = effect.does is Does.RESTORES
            standing = [
                each
                for each in standing
                if each.subject != effect.subject
                or not (effect.can_follow(each) if is_undone else effect.path <= each.path)
            ]
            standing += [] if is_undone else [effect]
