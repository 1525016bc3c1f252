"""Runs statements. Each says whether the function has returned; every other way out parks the path."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from audit.analysis.tracing.evaluator.data import iteration, operators, subscripts
from audit.analysis.tracing.evaluator.lookup import imports, names
from audit.analysis.tracing.evaluator.objects import attributes, classes, functions
from audit.analysis.tracing.evaluator.syntax import (
    conditions,
    exceptions,
    expressions,
    forking,
    loops,
    managers,
    untaken,
)
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Choice,
    Items,
    Known,
    Origins,
    Tensor,
    Unknown,
    Value,
    leaves,
    origins_of,
    with_origins,
)
from audit.analysis.tracing.machine import RESULT, At, Frame
from audit.analysis.tracing.recording import outputs, work
from audit.source import tree


def run(frame: Frame, block: Sequence[tree.Stmt]) -> bool:
    frame.m.steps += len(block)
    for statement in block:  # noqa: SIM110 - This is the hottest loop.
        if _HANDLERS[type(statement)](frame, statement):
            return True
    return False


def run_arm(frame: Frame, block: Sequence[tree.Stmt]) -> Value:
    """Where another path may go on after this one has returned."""
    return forking.leave(frame.m, frame) if run(frame, block) else NONE


def _evaluate(frame: Frame, node: tree.Evaluate) -> None:
    frame.statement = node
    expressions.evaluate(frame, node.value)


def _assign(frame: Frame, node: tree.Assign) -> None:
    if node.value is not None:
        frame.statement = node
        value = expressions.evaluate(frame, node.value)
        is_static = bool(frame.m.graphs) and outputs.is_fetched_for_replay(frame, node.value, value)
        is_entry = bool(frame.m.graphs) and outputs.has_graph(value)
        for target in node.targets:
            assign(frame, target, value, is_static=is_static, is_entry=is_entry)


def assign(frame: Frame, target: tree.Expr, value: Value, *, is_static: bool = False, is_entry: bool = False) -> None:
    """`is_static` says that a variable is to name a graph's buffers, and not to keep what they hold now.

    `is_entry` says so of any target, since the value comes with its graph.
    """
    if type(target) is tree.Display:
        for item, part in zip(target.items, _unpack(frame, target, value), strict=True):
            assign(
                frame, item.value if type(item) is tree.Starred else item, part, is_static=is_static, is_entry=is_entry
            )
        return
    if frame.m.graphs and not frame.module.is_model and not is_entry and not (is_static and type(target) is tree.Name):
        is_record = type(target) is tree.Subscript and outputs.is_new_record(frame, value)
        value = outputs.keep(frame, value, target, is_result=is_record)
    if type(target) is tree.Name:
        names.store(frame, target.id, value, target)
    elif type(target) is tree.Attribute:
        attributes.store(frame, expressions.evaluate(frame, target.value), target.name, value, target)
    elif type(target) is tree.Subscript:
        base, index = expressions.evaluate(frame, target.value), expressions.evaluate(frame, target.index)
        subscripts.store(frame, base, index, value, target)


def _unpack(frame: Frame, target: tree.Display, value: Value) -> Sequence[Value]:
    m, count = frame.m, len(target.items)
    star = next((position for position, item in enumerate(target.items) if type(item) is tree.Starred), None)
    if type(value) is Choice:
        fitting = forking.without(
            forking.usable(value),
            lambda each: type(each) is Items and star is None and not each.extra and len(each.known) != count,
        )
        merged = forking.split(m, fitting, lambda each: Items(tuple(_unpack(frame, target, each))))
        return getattr(merged, "known", None) or [m.unknown() for _ in range(count)]
    items = iteration.collect(frame, value, target)
    known = items.known
    if not items.extra and (len(known) == count if star is None else len(known) >= count - 1):
        if star is None:
            return known
        end = len(known) - (count - star - 1)
        return [*known[:star], m.new_list(list(known[star:end])), *known[end:]]
    parts = [
        iteration.item_at(m, items, position if star is None or position < star else position - count)
        for position in range(count)
    ]
    if star is not None:
        parts[star] = m.new_list([], known[star:] + items.extra)
    return parts


def _update(frame: Frame, node: tree.Update) -> None:
    target = node.target
    span = tree.Opaque(target.start, node.value.end, "unknown")

    def updated(before: Value) -> Value:
        return operators.in_place(frame, node.operator, before, expressions.evaluate(frame, node.value), span, target)

    if type(target) is tree.Attribute:
        base = expressions.evaluate(frame, target.value)
        before = attributes.load(frame, base, target.name, target)
        if (after := updated(before)) is not before:
            attributes.store(frame, base, target.name, after, target)
    elif type(target) is tree.Subscript:
        base, index = expressions.evaluate(frame, target.value), expressions.evaluate(frame, target.index)
        subscripts.store(frame, base, index, updated(subscripts.load(frame, base, index, target)), target)
    elif (after := updated(before := expressions.evaluate(frame, target))) is not before:
        assign(frame, target, after)


def _return(frame: Frame, node: tree.Return) -> bool:
    m, frame.statement = frame.m, node
    value = NONE if node.value is None else expressions.evaluate(frame, node.value)
    if m.graphs and node.value is not None:
        value = outputs.keep(frame, value, node.value, is_result=True)
    if frame.scope is not None:
        m.trail.write(frame.scope, RESULT, value)
    return True


def _delete(frame: Frame, node: tree.Delete) -> None:
    for target in node.target.items if type(node.target) is tree.Display else [node.target]:
        if type(target) is tree.Subscript:
            base, index = expressions.evaluate(frame, target.value), expressions.evaluate(frame, target.index)
            subscripts.delete(frame, base, index, target)
        elif type(target) is tree.Attribute:
            attributes.store_plainly(frame, expressions.evaluate(frame, target.value), target.name, ABSENT, target)
        elif type(target) is tree.Name:
            names.store(frame, target.id, ABSENT, target)


def _if(frame: Frame, node: tree.If, start: int = 0) -> bool:
    m = frame.m
    for position in range(start, len(node.branches)):
        test, block = node.branches[position]
        condition = conditions.test(frame, test)
        if m.graphs and m.graph is None:
            m.last_asked[id(test)] = frame
        if origins := origins_of(condition):
            m.decide_by(origins, test)
            if m.is_recording():
                return _freezing_if(frame, node, position, condition)
        if type(condition) is Choice:
            _fork_if(frame, node, position, condition)
            return False
        if type(condition) is Known and condition.value:
            return run(frame, block)
    return run(frame, node.otherwise)


def _fork_if(frame: Frame, node: tree.If, position: int, condition: Value) -> None:
    def otherwise() -> Value:
        return forking.leave(frame.m, frame) if _if(frame, node, position + 1) else NONE

    forking.on(frame.m, condition, lambda: run_arm(frame, node.branches[position][1]), otherwise)


def _freezing_if(frame: Frame, node: tree.If, position: int, condition: Value) -> bool:
    """A host value decides this branch. That matters if an arm has device work, which one that didn't run may."""
    m, graph, launches, origins = frame.m, frame.m.graph, frame.m.launches, origins_of(condition)
    (test, block), arms = node.branches[position], tree.blocks(node)[position:]
    is_taken = type(condition) is Known and bool(condition.value)
    skipped = [*arms[1:], untaken.jumped_over(frame, node, block)] if is_taken else arms[: type(condition) is Known]
    matters = untaken.does_work(frame, *arms)
    try:
        if type(condition) is Choice:
            _fork_if(frame, node, position, condition)
        has_returned = type(condition) is not Choice and (
            run(frame, block) if is_taken else _if(frame, node, position + 1)
        )
        _mark_chosen(At(frame, test), arms, origins, has_returned=has_returned)
        return has_returned
    finally:
        has_work = m.launches > launches or (_may_have_arrays(frame) and untaken.does_work(frame, *skipped))
        if graph is not None and matters and has_work:
            work.freeze(graph, At(frame, test), origins)


def _mark_chosen(test: At, arms: list[list[tree.Stmt]], origins: Origins, *, has_returned: bool) -> None:
    """A variable that an arm sets, or a result that it returns, depends on what the test does."""
    frame, m, scope = test.frame, test.frame.m, test.frame.scope
    if scope is None or m.graph is None or not frame.module.is_project:
        return
    targets = [target for arm in arms for each in arm if type(each) is tree.Assign for target in each.targets]
    for name in [RESULT] if has_returned else [name for each in targets for name in tree.bound_names(each)]:
        value = scope.cells.get(name, ABSENT)
        if not any(type(each) is Tensor for each in leaves(value)):
            if (marked := with_origins(value, origins)) is not value:
                m.trail.write(scope, name, marked)
        elif untaken.returns_another(frame) if has_returned else untaken.does_work(frame, *arms):
            work.freeze(m.graph, test, origins)


def _may_have_arrays(frame: Frame) -> bool:
    """Not so in a package's file that imports no GPU library, such as one that renews a token or takes a lock."""
    source = frame.module.source
    return frame.module.is_project or (source is not None and source.array_places[0])


def decided_by(frame: Frame, condition: Value, result: Value, test: tree.Expr) -> Value:
    """The result of a conditional expression depends on what its test does."""
    m, origins = frame.m, origins_of(condition)
    if origins and m.graph is not None:
        data = (Known,) if _may_have_arrays(frame) else (Known, Unknown)
        if any(type(each) not in data for each in leaves(result)):
            work.freeze(m.graph, At(frame, test), origins)
    return with_origins(result, origins)


def _define(frame: Frame, node: tree.Define) -> None:
    value = classes.create(frame, node.index) if node.is_class else functions.define(frame, node.index)
    names.store(frame, node.name, value, tree.Name(0, 0, node.name))


def _jump(frame: Frame, node: tree.Jump) -> None:
    if frame.loop is not None:
        forking.leave(frame.m, frame.loop if node.leaves_loop else frame.loop.turn)


_HANDLERS: dict[type, Callable[[Frame, Any], bool | None]] = {
    tree.Evaluate: _evaluate,
    tree.Assign: _assign,
    tree.Update: _update,
    tree.Return: _return,
    tree.Raise: lambda frame, node: exceptions.raise_statement(frame, node),
    tree.Assert: lambda frame, node: exceptions.assertion(frame, node),
    tree.Delete: _delete,
    tree.If: _if,
    tree.Loop: lambda frame, node: loops.run(frame, node),
    tree.With: lambda frame, node: managers.run(frame, node),
    tree.Try: lambda frame, node: exceptions.attempt(frame, node),
    tree.Define: _define,
    tree.Import: lambda frame, node: imports.run(frame, node),
    tree.Jump: _jump,
}
