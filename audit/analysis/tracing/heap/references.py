"""What keeps what alive."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from audit.analysis.tracing.heap.objects import (
    Bound,
    Choice,
    Class,
    Descriptor,
    Dict,
    Function,
    Holder,
    Instance,
    Items,
    Method,
    Scope,
    Tensor,
    Value,
)


def reachable(roots: Iterable[Value | None]) -> set[Hashable]:
    pending = list(roots)
    seen: set[Hashable] = set()
    while pending:
        value = pending.pop()
        if value is not None and value not in seen:
            seen.add(value)
            pending += _referents(value)
    return seen


def _referents(value: Value) -> Iterable[Value | None]:
    if isinstance(value, Holder):
        yield from value.cells.values()
    match value:
        case Tensor():
            yield from value.buffers
        case Choice():
            yield from (value.yes, value.no)
        case Items():
            yield from value.known + value.extra
        case Instance():
            yield from (value.inner, value.cls)
        case Dict():
            yield from (*value.keys.values(), value.owner)
        case Function():
            yield from _free_variables(value)
        case Class():
            yield from (*value.mro, value.scope)
        case Scope():
            yield value.parent
        case Bound():
            yield from (value.function, value.receiver)
        case Method():
            yield value.receiver
        case Descriptor():
            yield value.function


def _free_variables(function: Function) -> Iterable[Value | None]:
    """A closure keeps only the variables that it names."""
    yield from function.defaults.values()
    for name in function.definition.node.free:
        scope = function.scope
        while scope is not None and name not in scope.cells:
            scope = scope.parent
        yield scope and scope.cells[name]
