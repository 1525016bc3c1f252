"""Runs both arms of a test whose outcome is unknown, and loops whose number of turns is."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Bound,
    Cell,
    Choice,
    Function,
    Holder,
    Instance,
    Items,
    Known,
    Tensor,
    Value,
    is_exact,
    is_none,
    leaves,
    origins_of,
)
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import Frame, Gap, Machine
from audit.source import tree

Arm = Callable[[], Value]
_FORK_STEPS = 4
"""Saving and merging a path takes about as long as this many statements."""


def fork(m: Machine, token: int, yes: Arm, no: Arm) -> Value:
    trail, tests = m.trail, m.tests
    known = tests.outcome(token, tests.path)
    if known is not None:
        return yes() if known else no()
    slot, base = Holder(trail.tick()), tests.path
    mark, forked = trail.open()
    try:
        if _run_arm(m, slot, yes, tests.assuming(token, True, base)):
            trail.park(slot)
        trail.rewind(mark, forked)
        is_alive = _run_arm(m, slot, no, tests.assuming(token, False, base))
    finally:
        trail.forks -= 1
    rejoin(m, slot, is_alive)
    return slot.cells.get(0, ABSENT)


def _run_arm(m: Machine, slot: Holder, arm: Arm, path: dict[int, object]) -> bool:
    m.tests.path = path
    m.steps += _FORK_STEPS + len(path) // 16
    m.check_budget()
    m.refresh()
    try:
        m.trail.write(slot, 0, arm())
    except Dead:
        return False
    return True


def rejoin(m: Machine, target: object, is_alive: bool) -> None:
    is_alive = m.trail.rejoin(target, is_alive)
    m.refresh()
    if not is_alive:
        raise Dead


def leave(m: Machine, target: object) -> Value:
    """Jump. It never returns."""
    m.trail.park(target)
    raise Dead


def on(m: Machine, condition: Value, yes: Arm, no: Arm) -> Value:
    """`condition` is a boolean, or a tree of tests with booleans for leaves."""
    condition = m.resolve(condition)
    if type(condition) is not Choice:
        return yes() if type(condition) is Known and condition.value else no()
    token, is_positive = m.tests.name(condition)
    return fork(m, token, *((yes, no) if is_positive else (no, yes)))


def maybe(m: Machine, arm: Arm) -> Value:
    return fork(m, m.tests.fresh(), arm, lambda: NONE)


def split(m: Machine, value: Value, use: Callable[[Value], Value]) -> Value:
    """Use each alternative on a path of its own."""
    value = m.resolve(value)
    if type(value) is not Choice:
        return use(value)
    yes, no = value.yes, value.no
    return fork(m, value.token, lambda: split(m, yes, use), lambda: split(m, no, use))


def mapped(m: Machine, value: Value, pure: Callable[[Value], Value]) -> Value:
    """As `split`, for a use that changes nothing."""
    value = m.resolve(value)
    if type(value) is not Choice:
        return pure(value)
    tests, sides = m.tests, []
    path = tests.path
    m.steps += value.size
    m.check_budget()
    try:
        for outcome, side in ((True, value.yes), (False, value.no)):
            tests.path = tests.assuming(value.token, outcome, path)
            sides.append(mapped(m, side, pure))
    finally:
        tests.path = path
    return m.trail.choose(value.token, *sides)


def without(value: Value, is_unwanted: Callable[[Value], bool]) -> Value:
    """Where there is another alternative."""
    if type(value) is not Choice:
        return value
    yes, no = without(value.yes, is_unwanted), without(value.no, is_unwanted)
    if is_unwanted(yes) or is_unwanted(no):
        return no if is_unwanted(yes) else yes
    return value if yes is value.yes and no is value.no else Choice(value.token, yes, no)


def present(value: Value) -> Value:
    return without(value, lambda each: each is ABSENT)


def usable(value: Value) -> Value:
    """Using None would raise."""
    return without(value, is_none)


def in_sandbox(m: Machine, run: Callable[[], object]) -> None:
    """Run on a path that then ends, so that only its events and effects remain."""

    def arm() -> Value:
        run()
        raise Dead

    path = m.tests.path
    maybe(m, arm)
    m.tests.path = path


def repeat(frame: Frame, node: tree.Spanned, turn: Callable[[], object]) -> None:
    """Any number of times: until another turn leaves no new kind of value anywhere."""
    m = frame.m
    seen: dict[Hashable, set[Hashable]] = {}

    def from_turn(count: int) -> Value:
        mark, began = m.trail.open()
        try:
            turn()
            changes = m.trail.changes_since(mark)
            grown = [_widen(m, cell, before, seen) for cell, before in changes.items() if cell[0].born <= began]
        finally:
            m.trail.close()
        # The second turn shows what one leaves for the next.
        if count > 1 and not any(grown):
            return NONE
        if count >= m.limits.trace_turns:
            m.note(frame, node, Gap("limit", "", "trace_turns"))
            return NONE
        return maybe(m, lambda: from_turn(count + 1))

    maybe(m, lambda: from_turn(1))


def _widen(m: Machine, cell: Cell, before: Value, seen: dict[Hashable, set[Hashable]]) -> bool:
    """Make what counts or grows stand for any later turn too. Returns whether the cell holds a new kind of value."""
    holder, key = cell
    after = m.resolve(holder.cells.get(key, ABSENT))
    families = {merging.family(each) for each in leaves(after) if type(each) is not Tensor}
    earlier = [each for each in leaves(m.resolve(before)) if merging.family(each) in families]
    # What stands for an unknown item is new on each turn.
    is_stand_in = holder.born == 0 and type(holder) in (Holder, Tensor)
    kinds = seen.setdefault(key if is_stand_in else cell, _outline(before))
    texts = [each for each in leaves(after) if type(each) is Known and type(each.value) is str]
    if texts and sum(type(each) is tuple and type(each[1]) is str for each in kinds | _outline(after)) > 2:
        others = [each for each in leaves(after) if each not in texts]
        after = merging.collapse(m.tests, [*others, m.unknown(abstract.STR, origins=origins_of(after))])
    elif any(not merging.is_same(each, other) for each in earlier for other in _alike(each, after)):
        after = merging.collapse(m.tests, [after, *earlier])
    m.trail.write(holder, key, after)
    is_new = not _outline(after) <= kinds
    kinds |= _outline(after)
    # Each turn may store under an unknown key of its own.
    return is_exact(key) and is_new


def _alike(model: Value, value: Value) -> list[Value]:
    return [each for each in leaves(value) if merging.family(each) == merging.family(model)]


def _outline(value: Value) -> set[Hashable]:
    kinds: set[Hashable] = set()
    for each in leaves(value):
        if type(each) is Items:
            kinds.update((Items, inner) for item in each.known + each.extra for inner in _outline(item))
        elif type(each) is Known:
            kinds.add((Known, each.value))
        elif type(each) is Instance:
            kinds.add(each.cls.name)
        elif type(each) is Function or type(each) is Bound:
            kinds.add(getattr(getattr(each, "function", each), "definition", None))
        else:
            kinds.add(
                type(each).__name__ if isinstance(each, Holder) and type(each) is not Tensor else merging.family(each)
            )
    return kinds
