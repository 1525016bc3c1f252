"""Carries the reason why a value is unknown over to the values that are computed from it."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain.values import HOST, UNKNOWN, Array, Mapping, Origin, Unknown, Value, options, plain

HANDED = Unknown(origin=Origin.ARGUMENT)
ELEMENT = Unknown(origin=Origin.ARGUMENT_ELEMENT)
LATE = "call_targets"
"""The budget that makes a call late. What such a call gives is checked when it is run."""
DISTANT = "distant_calls"


def cut(budget: str) -> Unknown:
    return Unknown(origin=Origin.CUT, source=budget)


def as_cut(result: Value, lost: Unknown) -> Value:
    """The declared result of a call. One that is never run may be any kind of array."""
    is_open = type(result) is Array and result.place != HOST and is_unchecked(lost)
    return replace(result, cut=lost.source) if is_open else result


def is_unchecked(value: Unknown) -> bool:
    """Whether it was cut, and nothing will later compare it with what it is declared to be."""
    return value.origin is Origin.CUT and value.source != LATE


def uncut(value: Value) -> Value:
    return replace(value, cut="") if type(value) is Array and value.cut else value


def for_unknown(declared: Value, stand_in: Unknown) -> Value:
    """A parameter's declaration, with the stand-in for the whole or for the entries that it leaves unknown."""
    if type(declared) is Mapping and declared.rest == UNKNOWN:
        return replace(declared, rest=stand_in)
    return stand_in if type(declared) is Unknown else declared


def from_package(package: str) -> Unknown:
    return Unknown(origin=Origin.MISSING_PACKAGE, source=package)


def strongest(*values: Value) -> Unknown:
    """An unknown value with the weightiest origin among the options of these, and nothing else of them."""
    found = [(each.origin, each.source) for value in values for each in options(plain(value)) if type(each) is Unknown]
    return Unknown(None, "", *max(found, default=(Origin.NONE, "")))


def is_cut(*values: Value) -> bool:
    return strongest(*values).origin is Origin.CUT


def carried(result: Value, source: Unknown) -> Value:
    """`result`, which is as unknown as `source` if it is unknown at all."""
    if type(result) is not Unknown or result.origin >= source.origin:
        return result
    is_host = result.hint in ("host", "dtype", "device") and source.origin is not Origin.CUT
    return result if is_host else Unknown(result.truth, result.hint, source.origin, source.source)


def computed(result: Value, *operands: Value) -> Value:
    """Of an operator. Arithmetic on a bare argument is as likely to be on a number."""
    if type(result) is not Unknown:
        return result
    source = strongest(*operands)
    if source.origin is Origin.MISSING_PACKAGE:
        return result
    return carried(result, _PART if source.origin is Origin.ARGUMENT else source)


def attribute(result: Value, base: Unknown) -> Value:
    return carried(result, _PART if _is_handed(base) else base)


def element(result: Value, base: Unknown) -> Value:
    return carried(result, ELEMENT if _is_handed(base) else base)


def entry(result: Value, base: Unknown) -> Value:
    """By name: a dictionary of arguments holds flags too."""
    return carried(result, HANDED if _is_handed(base) else base)


def converted(value: Unknown) -> Unknown:
    return ELEMENT if value.origin is Origin.ARGUMENT else value


def _is_handed(value: Unknown) -> bool:
    return Origin.ARGUMENT_PART <= value.origin <= Origin.ARGUMENT_ELEMENT


_PART = Unknown(origin=Origin.ARGUMENT_PART)
