"""Replaces the functions that a value holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import astuple

from audit.analysis.domain.lattice import depth_of
from audit.analysis.domain.values import Class, Fields, Function, Value

Change = Callable[[Function], Function]


def with_functions(value: Value, change: Change) -> Value:
    """The very same value if none changes."""
    changed: Value = _replaced(value, change, {})
    return changed


def _replaced(part: Any, change: Change, done: dict[int, Any]) -> Any:
    if type(part) is Function:
        return change(part)
    if type(part) is Class or not (isinstance(part, Fields | tuple) or depth_of(part)):
        return part
    # Objects share their parts.
    if id(part) not in done:
        before = astuple(part) if isinstance(part, Value) else part.values() if isinstance(part, Fields) else part
        after = [_replaced(each, change, done) for each in before]
        if all(new is old for new, old in zip(after, before, strict=True)):
            done[id(part)] = part
        elif isinstance(part, Fields):
            done[id(part)] = Fields(zip(part, after, strict=True))
        else:
            done[id(part)] = tuple(after) if isinstance(part, tuple) else type(part)(*after)
    return done[id(part)]
