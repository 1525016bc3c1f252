"""Finds the argument of a library call that has to be taken one option at a time."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.placement import device_place, dtype_kind
from audit.analysis.domain.values import HOST, STR, Const, Device, DType, Value, const, options, plain
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.source import tree


def among(frame: Frame, row: Row, arguments: Arguments) -> tuple[Value, Sequence[Value]] | None:
    """With its options: a dtype that may make a mask, or a device that captured code chooses."""
    for value, node in arguments.written():
        found = options(plain(value))
        if len(found) > 1 and all(type(each) is DType for each in found) and "bool" in map(dtype_kind, found):
            return value, found
        if "array" in row.returns and (len(found) > 1 or found == (STR,)) and (choice := _choice(frame, node)):
            # Past the budget for strings, only the source has them.
            written = [const(each.value) for each in (choice.then, choice.otherwise) if type(each) is tree.Literal]
            if _are_host_and_gpu(found := found if len(found) > 1 else tuple(written)):
                return value, found
    return None


def _are_host_and_gpu(found: Sequence[Value]) -> bool:
    places = {device_place(each, is_device=True) if type(each) in (Const, Device) else None for each in found}
    return HOST in places and len(places) > 1 and None not in places


def _choice(frame: Frame, node: tree.Expr | None) -> tree.Conditional | None:
    """One that is made as a program starts is for all its tensors, and it only captures if that is a GPU."""
    if not frame.policy.lists_sites:
        return None
    source = _source(frame, node.id) if type(node) is tree.Name else node
    if type(source) is not tree.Conditional:
        return None
    test = [source.test, *frame.module.bindings.get(tree.dotted(source.test), ())]
    names = [each.name if type(each) is tree.Attribute else getattr(each, "id", "") for each in tree.walk(test)]
    return None if frame.session.index.has_word("asks_for_gpu", " ".join(names).lower()) else source


def _source(frame: Frame, variable: str) -> tree.Expr | None:
    """What is assigned to it, here or by the function around this one."""
    inner = frame.definition
    if variable in frame.variables.sources or inner is None or variable not in inner.node.free or not inner.node.nested:
        return frame.variables.sources.get(variable)
    path = f"{inner.node.name}."
    outer = [each.body for each in frame.module.spelling(variable) if path.startswith(f"{each.node.name}.")]
    assignments = [each for each in tree.walk(outer) if type(each) is tree.Assign]
    return next((each.value for each in assignments if variable in map(tree.dotted, each.targets)), None)
