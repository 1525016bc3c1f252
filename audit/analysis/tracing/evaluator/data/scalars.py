"""Computes with host data that is known, by Python's own operations on numbers and strings."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import iteration
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.merging import KINDS
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    HOST_SOURCES,
    NO_ORIGINS,
    SETTING_SOURCES,
    Arguments,
    Choice,
    Dict,
    Generator,
    Instance,
    Items,
    Known,
    List,
    Method,
    Origins,
    Slice,
    Source,
    Unknown,
    Value,
    is_exact,
    origins_of,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree

_LONGEST = 1_000_000
_MOST_COMBINATIONS = 8
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...), re.Pattern, re.Match)
_TEXT_RESULTS = {
    **dict.fromkeys(("startswith", "endswith", "isdigit", "isalpha", "isalnum", "isidentifier"), abstract.BOOL),
    **dict.fromkeys(("find", "rfind", "index", "count"), abstract.INT),
    **dict.fromkeys(("format", "join", "lower", "upper", "strip", "replace"), abstract.STR),
}


class NotConstant(Exception):
    pass


def to_python(value: Value) -> Any:
    match value:
        case Known():
            return value.value
        case Items(extra=()):
            return tuple(map(to_python, value.known))
        case List():
            items = to_python(value.cells[CONTENTS])
            return set(items) if value.kind == "set" else list(items)
        case Slice():
            return slice(*map(to_python, value.bounds))
        case Dict() if all(map(is_exact, value.cells)):
            return {key: to_python(each) for key, each in value.cells.items()}
        case Instance(inner=Known() | Items() as inner):
            return to_python(inner)
    raise NotConstant


def from_python(m: Machine, value: Any, origins: Origins = NO_ORIGINS) -> Value:
    if isinstance(value, _PLAIN):
        return Known(value, origins)
    if isinstance(value, dict):
        return m.new_dict({key: from_python(m, each, origins) for key, each in value.items()})
    if isinstance(value, tuple | list | set):
        items = Items(tuple([from_python(m, each, origins) for each in value]))
        return items if isinstance(value, tuple) else iteration.new_collection(m, items, type(value).__name__)
    return m.unknown(abstract.HOST_OBJECT, origins=origins)


def fold(
    frame: Frame,
    name: str,
    operation: Callable[..., Any],
    operands: Sequence[Value],
    node: tree.Spanned,
    kind: abstract.Value = abstract.UNKNOWN,
) -> Value:
    """A pure operation: its result if the operands are known, and otherwise a name for it."""
    m = frame.m
    choices = [position for position, each in enumerate(operands) if type(each) is Choice]
    if choices and sum(getattr(each, "size", 0) for each in operands) <= _MOST_COMBINATIONS:
        before, after = operands[: choices[0]], operands[choices[0] + 1 :]
        return forking.mapped(
            m, operands[choices[0]], lambda each: fold(frame, name, operation, [*before, each, *after], node, kind)
        )
    origins = NO_ORIGINS.union(*map(origins_of, operands))
    try:
        result = operation(*map(to_python, operands))
        if isinstance(result, str | bytes | tuple | list) and len(result) > _LONGEST:
            raise NotConstant
        return from_python(m, result, origins)
    except (NotConstant, MemoryError, RecursionError):
        return symbolic(m, name, operands, kind)
    except Exception as error:
        return (
            exceptions.fail(m, type(error).__name__)
            if not choices and not m.trail.forks
            else symbolic(m, name, operands, kind)
        )


def symbolic(m: Machine, name: str, operands: Sequence[Value], kind: abstract.Value) -> Value:
    unknown = [leaf for each in operands for leaf in _unknowns_in(each)]
    model = max(unknown, key=lambda each: each.source.value, default=None)
    is_host = model is None or kind != abstract.UNKNOWN or model.source in HOST_SOURCES
    is_setting = any(each.source in SETTING_SOURCES for each in unknown)
    source = model.source if model and not is_host else Source.SETTING if is_setting else Source.DATA
    origins = NO_ORIGINS.union(*map(origins_of, operands))
    return m.resolve(Unknown(m.token_of(name, *operands), kind, source, origins, model.detail if model else ""))


def _unknowns_in(value: Value) -> list[Unknown]:
    parts = (
        (value.yes, value.no) if type(value) is Choice else value.known + value.extra if type(value) is Items else ()
    )
    return [value] if type(value) is Unknown else [leaf for each in parts for leaf in _unknowns_in(each)]


def kind_of(value: Value) -> abstract.Value:
    if type(value) is Choice:
        kinds = {kind_of(value.yes), kind_of(value.no)}
        return kinds.pop() if len(kinds) == 1 else abstract.UNKNOWN
    return (
        KINDS.get(type(value.value), abstract.HOST_OBJECT)
        if type(value) is Known
        else getattr(value, "kind", abstract.UNKNOWN)
    )


def attribute(m: Machine, base: Known, name: str) -> Value:
    if name == "__class__":
        return library.external(m, f"builtins.{type(base.value).__name__}")
    if not hasattr(base.value, name):
        return ABSENT
    return Method(base, name) if callable(found := getattr(base.value, name)) else from_python(m, found, base.origins)


def call_method(frame: Frame, receiver: Known, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    named = {
        key: each for key, each in arguments.keywords.items() if name != "format" or "{" + key in str(receiver.value)
    }
    values = [*arguments.positional, *named.values()]
    if name == "format":
        values = [each if type(each) is Known else tensors.as_text(frame, each, node) for each in values]
    elif name == "join" and values and isinstance(values[0], Generator | Dict | Instance):
        values = [iteration.collect(frame, values[0], node)]
    count, keywords = len(arguments.positional), list(named)

    def perform(subject: Any, *plain: Any) -> Any:
        # These could build a string of any length, or reach attributes by name.
        if name in ("ljust", "rjust", "center", "zfill", "expandtabs", "format_map") or name.startswith("_"):
            raise NotConstant
        if name == "format" and re.search(r"\{[^{}]*([.\[].*[a-z_]{2}|\d{4})", subject):
            raise NotConstant
        return getattr(subject, name)(*plain[:count], **dict(zip(keywords, plain[count:], strict=True)))

    return fold(frame, name, perform, [receiver, *values], node, _TEXT_RESULTS.get(name, abstract.UNKNOWN))
