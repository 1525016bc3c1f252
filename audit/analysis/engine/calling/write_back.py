"""Shows a caller what its callee did to the arguments."""

from __future__ import annotations

from audit.analysis.domain.lattice import aged, join, widen, with_fields
from audit.analysis.domain.values import FRESH, Gated, Instance, Seq, Value, plain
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
    if type(node) is tree.Display:
        if type(before) is Seq and type(after) is Seq and before.items and after.items:
            for item, old, new in zip(node.items, before.items, after.items, strict=False):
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
