"""Shows a caller what its callee did to the arguments."""

from __future__ import annotations

from itertools import repeat

from audit.analysis.domain.lattice import aged, function, join, widen, with_fields
from audit.analysis.domain.values import (
    FRESH,
    Function,
    Gated,
    Instance,
    Mapping,
    Method,
    Seq,
    Value,
    const,
    plain,
)
from audit.analysis.engine.capture import gate
from audit.analysis.engine.syntax import assignment, expressions, local_aliases
from audit.analysis.program.modules import Definition
from audit.analysis.state.frame import Frame
from audit.source import tree


def between_arguments(
    frame: Frame,
    callee: Definition,
    values: tuple[Value, ...],
    nodes: dict[str, tree.Expr],
    outputs: dict[str, Value],
) -> tuple[Value, ...]:
    """Where one object is given twice, what the callee does to it under one name may show under the other."""
    names, seen = [each.name for each in callee.node.parameters], list(values)
    for changed in (each for each in outputs if each in nodes):
        same = local_aliases.names_of(frame, nodes[changed])
        for position, name in enumerate(names):
            if name != changed and name in nodes and tree.dotted(nodes[name]) in same:
                seen[position] = join(plain(seen[position]), plain(outputs[changed]))
    return values if tuple(seen) == values else tuple(seen)


def apply(frame: Frame, node: tree.Expr, passed: Value, output: Value) -> None:
    if type(output) is Gated and type(passed) is not Gated:
        gate.mark(frame, node, output.path)
        return
    before, after = plain(passed), plain(output)
    if after == before:
        return
    if type(before) is Function and type(after) is Function:
        changes = {name: each for name, each in after.closure.items() if before.closure.get(name) != each}
        to_closure(frame, after, node, changes)
        return
    if type(node) is tree.Attribute and type(before) is Method and type(after) is Method:
        apply(frame, node.value, before.receiver, after.receiver)
        return
    if type(node) is tree.DictDisplay:
        if type(before) is Mapping and type(after) is Mapping:
            for key, item in node.entries:
                if type(key) is tree.Literal and (index := const(key.value)) in before.entries:
                    apply(frame, item, before.entries[index], after.entries.get(index, before.entries[index]))
        return
    if type(node) is tree.Display:
        if type(before) is Seq and type(after) is Seq:
            olds, news = (each.items or repeat(each.rest) for each in (before, after))
            for item, old, new in zip(node.items, olds, news, strict=False):
                apply(frame, item, old, new)
        return
    if type(node) is tree.Call and tree.dotted(node.callee) == "super" and frame.definition:
        node = tree.Name(node.start, node.end, frame.definition.node.parameters[0].name)
    if not tree.root_name(node):
        return
    current = expressions.peek(frame, node)
    if type(current) is Instance and type(after) is Instance and type(before) is Instance:
        if before.age == FRESH and after.age != FRESH:
            after = aged(with_fields(current, dict(after.born or {}) | after.fields))
        else:
            changes = {name: value for name, value in after.fields.items() if before.fields.get(name) is not value}
            after = with_fields(current, changes)
    elif current != before:
        after = join(widen(current), after) if type(after) is not Instance else current
    assignment.update(frame, node, after)


def to_closure(frame: Frame, callee: Function, node: tree.Expr | None, outputs: dict[str, Value]) -> None:
    """The variables that it changed are this frame's, or else those of the caller that handed it over."""
    variables, changes = frame.state.locals, {name: plain(outputs[name]) for name in callee.closure if name in outputs}
    if callee.definition in frame.summary.closures:
        for name in (each for each in changes if each in variables):
            assignment.update(frame, tree.Name(0, 0, name), join(plain(variables[name]), changes[name]))
    elif (
        changes and type(node) is tree.Name and getattr(variables.get(node.id), "definition", None) is callee.definition
    ):
        assignment.update(frame, node, join(variables[node.id], function(callee, {**callee.closure, **changes})))
