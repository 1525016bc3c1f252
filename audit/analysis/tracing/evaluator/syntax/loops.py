"""Runs `for` and `while`."""

from __future__ import annotations

from audit.analysis.tracing.evaluator.data import iteration
from audit.analysis.tracing.evaluator.syntax import conditions, expressions, forking, statements, untaken
from audit.analysis.tracing.heap.objects import CONTENTS, NONE, Choice, Items, Known, List, Value, origins_of
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import At, Frame, Loop
from audit.analysis.tracing.recording import work
from audit.source import tree


class _Settled(Exception):
    """More turns would do just what the last one did."""


def run(frame: Frame, node: tree.Loop) -> None:
    m, outer = frame.m, frame.loop
    loop = Loop(node, outer)
    try:
        if node.target is None:
            _while(frame, node, loop)
        else:
            _for(frame, node, node.target, loop)
        statements.run_arm(frame, node.otherwise)
    except Dead:
        forking.rejoin(m, loop, False)
    else:
        if m.trail.parked:
            forking.rejoin(m, loop, True)


def _turn(frame: Frame, node: tree.Loop, loop: Loop) -> None:
    m = frame.m
    m.check_budget()
    frame.loop, loop.turn_began = loop, m.trail.clock
    try:
        statements.run_arm(frame, node.body)
    except Dead:
        forking.rejoin(m, loop.turn, False)
    else:
        if m.trail.parked:
            forking.rejoin(m, loop.turn, True)
    finally:
        frame.loop = loop.outer


def _for(frame: Frame, node: tree.Loop, target: tree.Expr, loop: Loop) -> None:
    m = frame.m
    # A warm-up: each turn is given the same, and only what one leaves in older objects can change the next.
    is_warm_up = tree.dotted(target) == "_" and not m.graphs and len(node.body) == 1 and frame.module.is_project

    def turn(item: Value) -> None:
        statements.assign(frame, target, item, is_static=True)
        if not is_warm_up:
            return _turn(frame, node, loop)
        began, launches, oldest, m.oldest_written = m.trail.clock, m.launches, m.oldest_written, m.trail.clock + 1
        _turn(frame, node, loop)
        is_idle, m.oldest_written = m.oldest_written > began, min(oldest, m.oldest_written)
        if is_idle and m.launches > launches and not m.trail.forks and not _feeds_itself(node.body[0]):
            raise _Settled
        return None

    source, launches = expressions.evaluate(frame, node.source), m.launches
    try:
        iteration.each(frame, source, node.source, turn)
    except _Settled:
        return
    if m.graph is not None and type(source) is List and frame.module.is_project:
        # Its length decides the work, even if it was empty.
        is_empty = not getattr(source.cells[CONTENTS], "known", True)
        if m.launches > launches or (is_empty and untaken.does_work(frame, node.body)):
            work.freeze(m.graph, At(frame, node.source), frozenset([(source, CONTENTS)]))


def _feeds_itself(statement: tree.Stmt) -> bool:
    if type(statement) is not tree.Assign or statement.value is None:
        return type(statement) is not tree.Evaluate
    assigned = {name for target in statement.targets for name in tree.bound_names(target)}
    return any(type(each) is tree.Name and each.id in assigned for each in tree.walk(statement.value))


def _while(frame: Frame, node: tree.Loop, loop: Loop) -> None:
    """What decides the number of turns decides what is recorded, if they have work on the GPU."""
    m, launches = frame.m, frame.m.launches
    tested: list[Value] = []
    try:
        _turn_while(frame, node, loop, tested)
    finally:
        if m.graph is not None and frame.module.is_project and m.is_recording():
            is_skipped = len(tested) == 1 and type(tested[0]) is Known and not tested[0].value
            if m.launches > launches or (is_skipped and untaken.does_work(frame, node.body)):
                work.freeze(m.graph, At(frame, node.source), origins_of(Items(tuple(tested))))


def _turn_while(frame: Frame, node: tree.Loop, loop: Loop, tested: list[Value]) -> None:
    m, start = frame.m, frame.m.steps
    for _ in range(m.limits.unrolled_turns):
        tested.append(condition := conditions.test(frame, node.source))
        if type(condition) is Choice or m.steps - start > m.limits.unrolled_steps:
            break
        if not getattr(condition, "value", False):
            return
        path = m.tests.path
        _turn(frame, node, loop)
        if m.tests.path != path:
            break

    def guarded_turn() -> Value:
        _turn(frame, node, loop)
        return NONE

    forking.repeat(
        frame, node.source, lambda: forking.on(m, conditions.test(frame, node.source), guarded_turn, lambda: NONE)
    )
    if type(node.source) is tree.Literal and m.trail.parked:
        raise Dead
