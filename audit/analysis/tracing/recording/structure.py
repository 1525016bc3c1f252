"""Which code a graph ran: the functions in fields, and the members of tables, that chose its work."""

from __future__ import annotations

from collections.abc import Hashable

from audit.analysis.tracing.graph import Graph, Load
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    Bound,
    Cell,
    Function,
    Holder,
    Instance,
    Items,
    Known,
    Origins,
    Value,
    is_exact,
    is_layer,
    is_none,
    key_of,
    leaves,
)
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import At, Machine
from audit.analysis.tracing.recording.effects import note, watch
from audit.facts import Does
from audit.source import tree

KEYS = "<keys>"
"""In place of a key: which keys a holder has."""
FILLED = "<filled>"
"""Likewise: whether it has any."""
_IS_SET = "<is set>"
_CALLS = ("__call__", "forward")


def as_origin(m: Machine, holder: Holder, aspect: str) -> Origins:
    """Captured code is asking for `KEYS` or `FILLED`."""
    graph = m.graph
    if graph is None or holder.born > graph.born:
        return frozenset()
    graph.keys.setdefault(holder, frozenset(holder.cells))
    return frozenset([(holder, aspect)])


def notice_entry(m: Machine, holder: Holder, key: Hashable, value: Value, at: At) -> None:
    """An entry is about to be added or removed."""
    entry = holder.cells.get(key, ABSENT) if value is ABSENT else value
    for graph in (each for each in m.graphs if holder in each.keys and is_exact(key)):
        aspect = KEYS if (holder, KEYS) in graph.frozen else FILLED
        use = graph.frozen.get((holder, aspect))
        if use is not None and (holder, key) not in graph.stores and _adds_work(graph, holder, entry, use):
            keys = holder.cells.keys() - {key} if value is ABSENT else {*holder.cells, key}
            before, after = graph.keys[holder], {each for each in keys if (holder, each) not in graph.stores}
            differs = before != after if aspect == KEYS else bool(before) != bool(after)
            name = _holder_in(at.own().node)
            note(graph, Does.USES_VALUE, use, (holder, KEYS), name=name)
            note(graph, Does.CHANGES if differs else Does.RESTORES, at, (holder, KEYS), name=name)


def note_method(graph: Graph, method: Bound, call: At) -> None:
    """It has had work for the GPU. Few are ever patched, so its cells are watched only once they are written."""
    function, receiver = method.function, method.receiver
    if type(function) is Function and type(receiver) is Instance and receiver.born < graph.born:
        name = function.definition.short_name.rpartition(".")[2]
        for holder in filter(None, (receiver, function.owner)):
            graph.methods.setdefault((holder, name), (function, call))


def notice_patch(m: Machine, cell: Cell, name: str) -> None:
    """An attribute of an object or a class is about to be set."""
    for graph in (each for each in m.graphs if cell in each.methods):
        function, call = graph.methods.pop(cell)
        if cell not in graph.loads and cell not in graph.stores:
            graph.loads[cell], graph.frozen[cell] = Load(function, name, call), call
            graph.callees.setdefault(function, set()).add(cell)
            watch(graph, cell)
            note(graph, Does.USES_VALUE, call, cell, name=name)


def presence_of(cell: Cell) -> Cell:
    return cell[0], (_IS_SET, cell[1])


def notice_unset(graph: Graph, cell: Cell, value: Value, at: At, name: str) -> None:
    """A field is about to be set, and captured code may have asked whether it had a tensor.

    One that is cleared before the first replay was only lent to the capture.
    """
    subject = presence_of(cell)
    if (use := graph.frozen.get(subject)) is None or cell in graph.stores:
        return
    if not is_none(value):
        note(graph, Does.RESTORES, at, subject, name=name)
    elif graph.replays and cell not in graph.lent:
        note(graph, Does.USES_VALUE, use, subject, name=name)
        note(graph, Does.CHANGES, at, subject, name=name)
        graph.lost[subject] = graph.held.get(cell, frozenset())
        graph.refilled.clear()
    else:
        graph.lent.add(cell)


def _adds_work(graph: Graph, holder: Holder, entry: Value, use: At) -> bool:
    """A number does only if the others in its table decided work. A list of layers goes through nothing but those."""
    if type(holder) is Instance:
        return any(map(is_layer, leaves(entry)))
    if (holder, KEYS) in graph.operands:
        return True
    has_numbers = use.frame.module.is_project and any((holder, each) in graph.frozen for each in graph.keys[holder])
    return has_numbers or any(map(_is_object, leaves(entry)))


def _holder_in(change: tree.Spanned) -> str:
    """`table`, in `table[key] = ...` or `table.add(...)`."""
    part = change.callee if type(change) is tree.Call else change
    return tree.sketch(part.value) if type(part) is tree.Attribute or type(part) is tree.Subscript else "the table"


def _is_object(value: Value) -> bool:
    return any(map(_is_object, value.known)) if type(value) is Items else isinstance(value, Holder | Bound)


def answers_otherwise(asked: set[Hashable], before: Items, after: Items) -> bool:
    """Whether a list or a set now has one of the items that it was asked for, or no longer has it."""
    earlier, later = ({key_of(each) for each in side.known} for side in (before, after))
    changed = earlier ^ later
    if not is_exact((*changed, *asked)) or len(after.extra) > len(before.extra):
        return bool(asked) and (bool(changed) or len(after.extra) > len(before.extra))
    return not changed.isdisjoint(asked)


def is_other_code(graph: Graph, before: Value, after: Value) -> bool:
    """A wrapper that is put in its place in order to replay is not."""
    m = graph.start.frame.m
    if type(after) is Known or _code(after) is None or _code(after) == _code(before):
        return False
    function = after.function if type(after) is Bound else after
    if type(function) is Function and function.definition.node.name in m.leads:
        return False
    if type(after) is Instance and not m.leads.isdisjoint(f"{after.cls.name}.{name}" for name in _CALLS):
        return False
    return type(after) is Bound or reachable([after]).isdisjoint([before, graph])


def _code(value: Value) -> Hashable:
    if type(value) is Bound:
        return _code(value.function)
    if type(value) is Instance:
        return value.cls.name
    return value.definition if type(value) is Function else getattr(value, "name", None)
