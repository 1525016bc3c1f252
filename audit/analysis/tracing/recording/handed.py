"""Traces what captured code was handed back to the variables, fields and entries that it was taken from."""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.tracing.graph import Graph, Load
from audit.analysis.tracing.heap.objects import (
    Cell,
    Dict,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Tensor,
    Unknown,
    Value,
    integer_of,
)
from audit.analysis.tracing.machine import Frame
from audit.analysis.tracing.recording import work
from audit.source import tree


def follow(graph: Graph) -> None:
    """From the function that captures outwards. Each such source then counts as read under capture."""
    for frame in graph.start.frame.stack():
        if frame.scope is None or frame.function is None:
            continue
        if frame.module.is_project:
            _follow_variables(graph, frame)
        caller, call = frame.caller, frame.site
        if caller is not None and type(call) is tree.Call and caller.module.is_project:
            _follow_arguments(graph, frame, caller, call)


def _follow_variables(graph: Graph, frame: Frame) -> None:
    """As in `gain = self.gain`. A field that the function also sets is a cursor, and the variable is its old value."""
    assert frame.function is not None
    used = {cell[1]: cell for cell in graph.loads if cell[0] is frame.scope}
    nodes = list(tree.walk(frame.function.definition.body)) if used else []
    assignments = [each for each in nodes if type(each) is tree.Assign]
    targets = [target for each in assignments for target in _unpacked(each.targets[0])]
    written = [tree.sketch(each) for each in [*targets, *(each.target for each in nodes if type(each) is tree.Update)]]
    for statement in assignments:
        parts, sources = _unpacked(statement.targets[0]), _unpacked(statement.value)
        for target, source in zip(parts, sources if len(parts) > 1 else [statement.value], strict=False):
            if source is not None and (name := tree.dotted(target)) in used and written.count(name) == 1:
                fields = [each for each in _operands(source) if type(each) is not tree.Name]
                for field in (each for each in fields if tree.sketch(each) not in written):
                    _link(graph, frame, field, used[name], is_operand=type(source) is tree.Arithmetic)


def _unpacked(node: tree.Expr | None) -> list[tree.Expr]:
    return node.items if type(node) is tree.Display else [] if node is None else [node]


def _follow_arguments(graph: Graph, frame: Frame, caller: Frame, call: tree.Call) -> None:
    assert frame.function is not None and frame.scope is not None
    node = frame.function.definition.node
    loaded = [cell for cell in graph.loads if cell[0] is frame.scope]
    tables = [graph.loads[cell].value for cell in loaded if type(graph.loads[cell].value) is Dict]
    loaded += [(table, key) for table in tables if type(table) is Dict for key in table.cells]
    parameters = [each.name for each in node.parameters if each.kind == "positional"][node.kind == "method" :]
    is_in_order = not any(type(each) is tree.Starred for each in call.arguments)
    names = {id(each): name for name, each in zip(parameters, call.arguments, strict=False) if is_in_order}
    names |= {id(each): name for name, each in call.keywords}
    for argument in [*call.arguments, *dict(call.keywords).values()]:
        for operand in _operands(argument):
            is_operand = type(argument) is tree.Arithmetic
            for cell in [(frame.scope, names.get(id(argument)))] if is_operand else loaded:
                _link(graph, caller, operand, cell, is_operand=is_operand)


def _operands(node: tree.Expr) -> Iterator[tree.Expr]:
    if isinstance(node, tree.Arithmetic | tree.Display):
        parts = node.operands if isinstance(node, tree.Arithmetic) else node.items
        yield from (each for part in parts for each in _operands(part))
    elif isinstance(node, tree.Name | tree.Attribute | tree.Subscript):
        yield node


def _link(graph: Graph, frame: Frame, source: tree.Expr, used: Cell, *, is_operand: bool) -> None:
    """If `used` has the value of `source`, or a number that was computed from it."""
    cell, load = _cell_of(frame, source), graph.loads.get(used)
    if cell is None or load is None or cell in graph.loads or cell in graph.stores:
        return
    value = cell[0].cells[cell[1]]
    if is_operand:
        is_linked = type(value) in (Known, Unknown) and used in graph.frozen
    else:
        # A variable that had a model or a table is often just used again.
        is_record = isinstance(value, Instance | Dict | List | Items) and type(source) is not tree.Name
        is_linked = (used in graph.frozen or type(value) is Tensor or is_record) and _has(load.value, value)
    if is_linked:
        graph.loads[cell] = Load(value, tree.sketch(source), load.at)
        if used in graph.frozen and not isinstance(value, Holder):
            work.freeze(graph, graph.frozen[used], frozenset([cell]))
        if type(cell[0]) is Instance and integer_of(value) is not None and _is_method(frame):
            graph.cursors[cell] = frame


def _is_method(frame: Frame) -> bool:
    return frame.function is not None and frame.function.definition.node.kind == "method"


def _has(whole: Value, value: Value) -> bool:
    return whole is value or (type(whole) is Items and any(each is value for each in whole.known))


def _cell_of(frame: Frame, node: tree.Expr) -> Cell | None:
    """The one that a name, or a chain of attributes and literal keys, leads to without running anything."""
    if type(node) is tree.Name:
        scope = frame.scope
        while scope is not None and node.id not in scope.cells:
            scope = scope.parent
        return (home, node.id) if node.id in (home := scope or frame.module).cells else None
    outer = _cell_of(frame, node.value) if isinstance(node, tree.Attribute | tree.Subscript) else None
    holder = outer and outer[0].cells[outer[1]]
    if type(holder) is Instance and type(node) is tree.Attribute:
        return (holder, node.name) if node.name in holder.cells else None
    if type(holder) is Dict and type(node) is tree.Subscript and type(node.index) is tree.Literal:
        return (holder, node.index.value) if node.index.value in holder.cells else None
    return None
