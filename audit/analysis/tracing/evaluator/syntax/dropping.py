"""Tells whether the program has no use for what a call returns, so that the call is made for its effect."""

from __future__ import annotations

from audit.analysis.tracing.machine import Frame
from audit.source import tree


def is_dropped(frame: Frame, call: tree.Spanned) -> bool:
    """It is a statement, is given to a variable that nothing reads, or is returned to a caller that drops it."""
    statement = frame.statement
    if statement is None or statement.value is not call:
        return False
    if type(statement) is tree.Return:
        return frame.caller is not None and frame.site is not None and is_dropped(frame.caller, frame.site)
    return type(statement) is not tree.Assign or all(_is_never_read(frame, each) for each in statement.targets)


def _is_never_read(frame: Frame, target: tree.Expr) -> bool:
    if type(target) is tree.Display:
        return all(_is_never_read(frame, each) for each in target.items)
    source, function = frame.module.source, frame.function
    if type(target) is not tree.Name or source is None:
        return False
    nodes = list(tree.walk(function.definition.body if function else source.summary.body))
    bound = sum(target.id in tree.bound_names(name) for each in nodes for name in getattr(each, "targets", ()))
    return bound >= sum(type(each) is tree.Name and each.id == target.id for each in nodes)
