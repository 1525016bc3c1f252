"""Runs statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.lattice import known, maybe, sequence, stored, widen
from audit.analysis.domain.values import NONE, UNKNOWN, Array, Mapping, Seq, Value, const, plain, string_of
from audit.analysis.engine.calling import closures
from audit.analysis.engine.capture import warm_up
from audit.analysis.engine.lookup import namespaces
from audit.analysis.engine.syntax import (
    assignment,
    branching,
    exceptions,
    expressions,
    iteration,
    loops,
    operators,
    special_methods,
    subscripts,
    with_blocks,
)
from audit.analysis.inference import cut_objects, declared_types
from audit.analysis.state import symbols
from audit.analysis.state.frame import Frame
from audit.source import tree
from audit.source.snippets import lower_snippet


def run(frame: Frame, block: Sequence[tree.Stmt]) -> None:
    scope, entry, tests = frame.scope, frame.state.path, frame.counts.local_tests
    for position, statement in enumerate(block):
        if not frame.state.path:
            break
        if frame.counts.local_tests - tests > frame.session.limits.local_tests:
            # Hundreds of assertions would make the condition huge.
            frame.forget_local_tests(entry)
            tests = frame.counts.local_tests
        if type(statement) is tree.If:
            _if(frame, statement, block[position + 1 :] if frame.policy.tracks_premises else ())
        else:
            _HANDLERS[type(statement)](frame, statement)
    frame.scope = scope


def returned_value(frame: Frame) -> Value:
    results = [(value, state.path) for value, state in frame.exits.returned]
    if any(value != results[0][0] for value, _ in results):
        results = [(symbols.decided(frame, value), path) for value, path in results]
    return frame.choose(results)


def _evaluate(frame: Frame, node: tree.Evaluate) -> None:
    frame.discarded = node.value
    expressions.trace(frame, node.value)


def _assign(frame: Frame, node: tree.Assign) -> None:
    if node.value is None:
        return
    value = _spread_to_fit(frame, node.targets[0], node.value) or expressions.trace(frame, node.value)
    if tree.dotted(node.annotation).endswith("TypeAlias"):
        value = expressions.evaluate(frame, lower_snippet(text)) if (text := string_of(value)) else value
    elif node.annotation is not None:
        value = cut_objects.refine(
            frame.session, value, declared_types.instance_of(frame, expressions.peek(frame, node.annotation))
        )
    for target in node.targets:
        assignment.assign(frame, target, value, node.value)


def _spread_to_fit(frame: Frame, target: tree.Expr, source: tree.Expr) -> Value | None:
    """In `rows, columns, device = *x.shape, x.device`, the targets say how many items the star has."""
    if type(target) is not tree.Display or type(source) is not tree.Display:
        return None
    stars = [sum(type(item) is tree.Starred for item in each.items) for each in (target, source)]
    if stars != [0, 1] or (count := len(target.items) - len(source.items) + 1) < 0:
        return None
    items: list[Value] = []
    for item in source.items:
        if type(item) is not tree.Starred:
            items.append(stored(expressions.trace(frame, item)))
            continue
        spread = expressions.trace(frame, item.value)
        exact = iteration.items(frame, spread) or ()
        items += exact if len(exact) == count else [iteration.element(frame, spread, item)] * count
    return sequence(source.kind, items)


def _update(frame: Frame, node: tree.Update) -> None:
    target = node.target
    span = tree.Opaque(target.start, node.value.end, "unknown")
    if type(target) is tree.Subscript:
        base, index = expressions.evaluate(frame, target.value), expressions.evaluate(frame, target.index)
        before = subscripts.load(frame, base, index, target)
        after = _in_place(frame, node, before, span)
        subscripts.store(frame, base, index, plain(after), target)
        return
    before = expressions.trace(frame, target)
    after = _in_place(frame, node, before, span)
    if type(plain(before)) is Seq and getattr(plain(before), "kind", "") != "tuple":
        assignment.update(frame, target, plain(after))
    else:
        # An array is changed in place, so it stays where it is.
        is_array = (
            type(before) is Array and type(after) is Array and before.place in ("device", "host") and before.rank != 0
        )
        assignment.assign(frame, target, before if is_array else after)


def _in_place(frame: Frame, node: tree.Update, before: Value, span: tree.Spanned) -> Value:
    operand, method = expressions.trace(frame, node.value), f"__i{tree.OPERATOR_METHODS[node.operator]}__"
    overloaded = special_methods.call(frame, plain(before), (method,), span, operand)
    return overloaded or operators.arithmetic(frame, node.operator, before, operand, span, node.value)


def _return(frame: Frame, node: tree.Return) -> None:
    value = NONE if node.value is None else expressions.trace(frame, node.value)
    if frame.state.path:
        frame.exits.returned.append((known(value), frame.save()))
    frame.state.path = NEVER


def _fail(frame: Frame, exception: tree.Expr | None) -> None:
    if exception is not None and frame.state.path:
        with frame.scoped(failing=not frame.scope.handled):
            frame.exits.thrown.append(expressions.evaluate(frame, exception))
        if frame.variables.changed and frame.policy.trusts_constants:
            frame.exits.failed.append(frame.state.copy())
    frame.counts.fallible += 1
    frame.require(NEVER)


def _assert(frame: Frame, node: tree.Assert) -> None:
    true, false = branching.branch(frame, node.test)
    frame.restore(false)
    _fail(frame, node.message)
    frame.restore(true)


def _delete(frame: Frame, node: tree.Delete) -> None:
    for target in node.target.items if type(node.target) is tree.Display else [node.target]:
        if type(target) is tree.Subscript:
            base = expressions.evaluate(frame, target.value)
            index = expressions.evaluate(frame, target.index)
            if special_methods.call(frame, base, ("__delitem__",), target, index) is None:
                subscripts.load(frame, base, index, target)
            if type(base) is Seq or type(base) is Mapping:
                assignment.update(frame, target.value, widen(base))
        elif type(target) is tree.Attribute:
            base = expressions.trace(frame, target.value)
            special_methods.call_aside(frame, plain(base), ("__delattr__",), target, const(target.name))
            assignment.set_field(frame, base, target, maybe(UNKNOWN))


def _if(frame: Frame, node: tree.If, rest: Sequence[tree.Stmt]) -> None:
    ends, scope = [], frame.scope
    is_undecided = False
    for test, block in node.branches:
        true, false = branching.branch(frame, test)
        is_undecided = frame.policy.tracks_premises and frame.wants_sites and bool(true.path and false.path)
        if true.path:
            frame.restore(true)
            if is_undecided and (once := warm_up.only_once(frame, test, True, block)) != ALWAYS:
                frame.only_when(once)
            run(frame, block)
            frame.scope = scope
            ends.append(frame.save())
        frame.restore(false)
        if not frame.state.path:
            break
    else:
        # After `if cached: return`, the rest of the block is this statement's other branch.
        returns_early = is_undecided and not any(state.path for state in ends)
        otherwise = [*node.otherwise, *rest] if returns_early else node.otherwise
        if is_undecided and (once := warm_up.only_once(frame, node.branches[-1][0], False, otherwise)) != ALWAYS:
            frame.only_when(once)
        run(frame, node.otherwise)
        if not returns_early:
            frame.scope = scope
        ends.append(frame.save())
    frame.restore(frame.merge(ends))


def _with(frame: Frame, node: tree.With) -> None:
    manager = expressions.trace(frame, node.manager)
    value, leave = with_blocks.enter(frame, manager, node.manager, node.manager)
    if node.target is not None:
        assignment.assign(frame, node.target, value)
    body = node.body
    if with_blocks.swallows(frame, plain(manager)):
        body = [tree.Try(body, [(None, "", [])], [], [], [])]
    exceptions.protect(frame, lambda: run(frame, body), leave)


def _define(frame: Frame, node: tree.Define) -> None:
    is_whole_body = frame.definition is None and not frame.defining
    definition = frame.module.classes[node.index] if node.is_class else frame.module.functions[node.index]
    decorators = definition.node.decorators
    value: Value
    if is_whole_body and not (decorators and frame.policy.follows_registrations):
        # Each global is looked up on demand, so this only matters for what its decorators register.
        frame.state.locals.pop(node.name, None)
        return
    if node.is_class:
        value = closures.create_class(frame, frame.module.classes[node.index])
        if is_whole_body:
            closures.decorate(frame, value, decorators)
    else:
        value = closures.decorate(frame, closures.create(frame, frame.module.functions[node.index]), decorators)
    if is_whole_body:
        frame.state.locals.pop(node.name, None)
    else:
        assignment.assign(frame, tree.Name(0, 0, node.name), value)


def _import(frame: Frame, node: tree.Import) -> None:
    exceptions.note_import(frame, node)
    if frame.definition is None and not frame.defining:
        frame.state.locals.pop(node.name, None)
    elif node.name != "*":
        assignment.assign(
            frame, tree.Name(0, 0, node.name), namespaces.import_statement(frame.session, frame.module, node)
        )


def _jump(frame: Frame, node: tree.Jump) -> None:
    (frame.exits.breaks if node.leaves_loop else frame.exits.continues).append(frame.save())
    frame.state.path = NEVER


_HANDLERS: dict[type, Callable[[Frame, Any], object]] = {
    tree.Evaluate: _evaluate,
    tree.Assign: _assign,
    tree.Update: _update,
    tree.Return: _return,
    tree.Raise: lambda frame, node: _fail(frame, node.exception),
    tree.Assert: _assert,
    tree.Delete: _delete,
    tree.Loop: lambda frame, node: loops.run(frame, node),
    tree.With: _with,
    tree.Try: lambda frame, node: exceptions.attempt(frame, node),
    tree.Define: _define,
    tree.Import: _import,
    tree.Jump: _jump,
}
