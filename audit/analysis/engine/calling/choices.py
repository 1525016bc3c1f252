"""Finds the argument of a library call that has to be taken one option at a time."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.placement import device_place, dtype_kind
from audit.analysis.domain.values import HOST, Const, Device, DType, Either, Value, plain
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.source import tree


def among(frame: Frame, row: Row, arguments: Arguments) -> Value | None:
    """A dtype that may make a mask, or a device that captured code chooses to be the host or a GPU."""
    for value, node in arguments.written():
        if type(either := plain(value)) is not Either:
            continue
        if all(type(each) is DType for each in either.options) and "bool" in map(dtype_kind, either.options):
            return value
        if "array" in row.returns and _is_host_or_gpu(either) and _is_chosen_under_capture(frame, node):
            return value
    return None


def _is_host_or_gpu(value: Either) -> bool:
    places = {device_place(each, is_device=True) if type(each) in (Const, Device) else None for each in value.options}
    return HOST in places and len(places) > 1 and None not in places


def _is_chosen_under_capture(frame: Frame, node: tree.Expr | None) -> bool:
    """One that is chosen as a program starts is for all its tensors, and it only captures if that is a GPU."""
    source = frame.variables.sources.get(node.id) if type(node) is tree.Name else node
    if type(source) is not tree.Conditional or not frame.policy.lists_sites:
        return False
    test = [source.test, *frame.module.bindings.get(tree.dotted(source.test), ())]
    names = [each.name if type(each) is tree.Attribute else getattr(each, "id", "") for each in tree.walk(test)]
    return not frame.session.index.has_word("asks_for_gpu", " ".join(names).lower())
