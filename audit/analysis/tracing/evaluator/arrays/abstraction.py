"""Describes a trace's values in the terms that catalogue rows are evaluated in."""

from __future__ import annotations

from collections.abc import Iterable

from audit.analysis.domain import lattice
from audit.analysis.domain import values as abstract
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    HOST_SOURCES,
    Choice,
    Class,
    Device,
    Dict,
    External,
    Instance,
    Items,
    Known,
    List,
    Origins,
    Slice,
    Tensor,
    Unknown,
    Value,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import Machine

META = "meta"


def as_recorded(m: Machine, value: Value) -> Value:
    """Under capture, without the alternatives that only run eagerly."""
    if type(value) is Choice and m.graph is not None and m.is_recording():
        return m.tests.resolve(value, {**m.tests.path, m.graph.token: True})
    return m.resolve(value)


def of(m: Machine, value: Value, within: tuple[Value, ...] = ()) -> abstract.Value:
    match value:
        case Tensor():
            data = value.cells.get("data")
            return value.array if data is None else of(m, data, within)
        case Known(value=None | bool() | int() | float() | str() as plain):
            return abstract.const(plain)
        case Known(value=range()):
            return lattice.many("list", abstract.INT)
        case Known():
            return abstract.ELLIPSIS if value.value is ... else abstract.HOST_OBJECT
        case Unknown():
            if type(tensor := m.remembered.get(value.token)) is Tensor:
                return tensor.array
            return (
                abstract.NAMED_HOST if value.kind == abstract.UNKNOWN and value.source in HOST_SOURCES else value.kind
            )
        case Choice():
            return lattice.join_all(
                [of(m, each, within) for each in leaves(as_recorded(m, value)) if each is not ABSENT]
            )
        case Items() if value.is_shape:
            return abstract.SHAPE
        case Items() | List() if value not in within:
            return _of_sequence(m, value, (*within, value))
        case Slice():
            return abstract.SliceValue(tuple([of(m, each, within) for each in value.bounds]))
        case Device():
            return abstract.Device(abstract.HOST if value.place == META else value.place)
        case External():
            row = m.index.rows.get(value.name)
            is_dtype = row is not None and row.returns.startswith("dtype_of(")
            return abstract.DType(row.returns.split("'")[1]) if row and is_dtype else abstract.External(value.name)
        case Dict() if value not in within:
            held = [of(m, each, (*within, value)) for each in value.cells.values()]
            return lattice.mapping({}, abstract.STR, lattice.join_all(held))
        case Instance(inner=None):
            return abstract.Object((value.cls.api if type(value.cls) is Class else value.cls.name) or "builtins.object")
        case Instance(inner=Value() as inner):
            return of(m, inner, within)
    return abstract.HOST_OBJECT


def _of_sequence(m: Machine, value: Items | List, within: tuple[Value, ...]) -> abstract.Value:
    if isinstance(value, Items):
        kind, alternatives = "tuple", [value]
    else:
        kind = "set" if value.kind == "set" else "list"
        alternatives = [each for each in leaves(m.resolve(value.cells[CONTENTS])) if type(each) is Items]
    described: list[abstract.Value] = []
    for items in alternatives:
        parts = [of(m, each, within) for each in items.known + items.extra]
        exact = not items.extra
        described.append(
            lattice.sequence(kind, parts) if exact else lattice.many(kind, lattice.join_all(parts), bool(items.known))
        )
    return lattice.join_all(described)


def _flattened(m: Machine, values: Iterable[Value], seen: set[Value]) -> Iterable[Value]:
    for value in values:
        if type(value) is Tensor or type(value) is Known:
            yield value
        elif type(value) is Choice:
            yield from _flattened(m, leaves(as_recorded(m, value)), seen)
        elif type(value) is Unknown:
            yield m.remembered.get(value.token, value)
        elif type(value) is Slice:
            yield from _flattened(m, value.bounds, seen)
        elif type(value) is Items:
            yield from _flattened(m, value.known + value.extra, seen)
        elif isinstance(value, List | Dict) and value not in seen:
            seen.add(value)
            yield from _flattened(m, value.cells.values(), seen)
        elif type(value) is Instance and value.inner is not None:
            yield from _flattened(m, (value.inner,), seen)


def tensors_in(m: Machine, values: Iterable[Value]) -> list[Tensor]:
    return [each for each in _flattened(m, values, set()) if type(each) is Tensor]


def origins_in(m: Machine, values: Iterable[Value]) -> Origins:
    return frozenset().union(*map(origins_of, _flattened(m, values, set())))
