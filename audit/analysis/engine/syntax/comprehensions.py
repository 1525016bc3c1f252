"""Evaluates comprehensions and generator expressions."""

from __future__ import annotations

from audit.analysis.domain.lattice import is_hazard, many, mapping, stored
from audit.analysis.domain.placement import arrays_in, is_surely_gpu_array
from audit.analysis.domain.values import NOTHING, UNKNOWN, Seq, Value, options, string_of
from audit.analysis.engine.syntax import assignment, branching, expressions, iteration
from audit.analysis.state.frame import Frame
from audit.source import tree


def evaluate(frame: Frame, node: tree.Comprehension) -> Value:
    value = _turn(frame, node)
    if node.kind != "dict":
        return many(node.kind, stored(value))
    key, item = _entry(value)
    if is_surely_gpu_array(item) and all(map(string_of, options(key))):
        return mapping(dict.fromkeys(options(key), item), key, item)
    entries: dict[Value, Value] = {}
    if frame.policy.passes_details and len(node.clauses) == 1 and (item == UNKNOWN or arrays_in(item)):
        # Among other things an array is only a chance, so it is looked for under each name.
        for name in getattr(expressions.peek(frame, node.clauses[0][1]), "items", None) or ():
            own_key, own = (UNKNOWN, UNKNOWN) if is_hazard(name) else _entry(_turn(frame, node, name))
            entries.update({own_key: own} if string_of(own_key) and is_surely_gpu_array(own) else {})
    return mapping(entries, key, item)


def _entry(pair: Value) -> tuple[Value, ...]:
    return pair.items if type(pair) is Seq and pair.items else (UNKNOWN, UNKNOWN)


def _turn(frame: Frame, node: tree.Comprehension, only: Value | None = None) -> Value:
    """What a comprehension gives for any of its items, or for one."""
    path = frame.state.path
    names = [name for target, _, _ in node.clauses for name in tree.bound_names(target)]
    hidden, rebound = {name: frame.state.locals.get(name) for name in names}, frame.variables.rebound.copy()
    skipped = []
    for target, source, filters in node.clauses:
        iterable = expressions.trace(frame, source)
        element = only or iteration.element(frame, iterable, source)
        skipped.append(iteration.enter(frame, iterable))
        frame.state.locals.update(dict.fromkeys(tree.bound_names(target), UNKNOWN))
        assignment.assign(frame, target, element)
        for test in filters:
            true, false = branching.branch(frame, test)
            skipped.append(false)
            frame.restore(true)
    value = expressions.evaluate(frame, node.element) if frame.state.path else NOTHING
    frame.restore(frame.merge([frame.save(), *skipped]))
    frame.state.path, frame.variables.rebound = path, rebound
    for name, outer in hidden.items():
        assignment.forget(frame, name)
        if outer is None:
            frame.state.locals.pop(name, None)
        else:
            frame.state.locals[name] = outer
    return value
