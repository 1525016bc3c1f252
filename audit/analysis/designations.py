"""Gives the guards, exits and capture contexts that an allowlist names their meaning."""

from __future__ import annotations

from fnmatch import fnmatchcase

from audit.analysis.conditions import ALWAYS
from audit.analysis.interpreter import Interpreter
from audit.analysis.lattice import wrapped
from audit.analysis.values import FALSE, TRUE, Class, Either, External, Function, Partial, Value, Wrapped, const
from audit.names import matches


def names(pattern: str, name: str) -> bool:
    """Whether a pattern names something of the project's (`path::name`) or of a library's (dotted)."""
    if "::" in pattern:
        return "::" in name and matches(pattern, name)
    return fnmatchcase(name, pattern)


def designate(interpreter: Interpreter, name: str, value: Value) -> Value:
    if not interpreter.designates:
        return value
    if type(value) is Wrapped and value.kind in ("property", "staticmethod", "classmethod"):
        return wrapped(value.kind, designate(interpreter, name, value.inner), value.detail)
    if any(names(pattern, name) for pattern in interpreter.mode.guards):
        if type(value) in (Function, Partial, Wrapped, External):
            return Wrapped("guard", const(name))
        return Either((TRUE, FALSE), (ALWAYS, interpreter.logic.eager))
    if any(names(pattern, name) for pattern in interpreter.mode.exits):
        return wrapped("exit", value)
    for number, root in enumerate(interpreter.settings.roots):
        if root.context and names(root.context, name) and type(value) in (Function, Class, Wrapped, External, Partial):
            return wrapped("opener", value, const(number))
    return value
