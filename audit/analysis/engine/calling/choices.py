"""Finds the argument of a library call that has to be taken one option at a time."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.placement import device_place, dtype_kind
from audit.analysis.domain.values import HOST, STR, Const, Device, DType, Unknown, Value, const, options, plain
from audit.analysis.inference import usage
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.source import tree


def among(frame: Frame, row: Row, arguments: Arguments) -> tuple[int, Sequence[Value]] | None:
    """Its position and its options: a dtype that may make a mask, or a device that may be chosen to be the host."""
    for position, (value, node) in enumerate(arguments.written()):
        found = options(plain(value))
        if len(found) > 1 and all(type(each) is DType for each in found) and "bool" in map(dtype_kind, found):
            return position, found
        takes_device = row.role == "device" or ("array" in row.returns and frame.policy.lists_sites)
        if takes_device and node is not None and (devices := _devices(frame, found, node)):
            return position, devices
    return None


def _devices(frame: Frame, found: Sequence[Value], node: tree.Expr) -> Sequence[Value]:
    """Where a budget or a root has left the value open, only the source has them."""
    is_open = len(found) == 1 and (found[0] == STR or type(found[0]) is Unknown)
    if not is_open and not _are_host_and_gpu(found):
        return ()
    source = _source(frame, node.id) if type(node) is tree.Name else node
    if type(source) is tree.Conditional:
        choices = [source]
    elif is_open and not (type(node) is tree.Name and "device" in node.id.lower() and source is None):
        return ()
    else:
        # It comes from a global, a field or a caller.
        choices = [each for code in usage.spelling(frame.module, "cpu") for each in code.from_body(_conditionals)]
    for choice in choices:
        devices = _written(choice) if is_open or choice is not source else found
        if _are_host_and_gpu(devices) and not _asks_for_gpu(frame, choice):
            return devices if is_open else found
    return ()


def _conditionals(body: list[tree.Stmt]) -> list[tree.Conditional]:
    return [each for each in tree.walk(body) if type(each) is tree.Conditional]


def _written(choice: tree.Conditional) -> tuple[Value, ...]:
    """The strings of `"cpu" if a else torch.device("cuda")`."""
    arms = [choice.then, choice.otherwise]
    arms = [each.arguments[0] if type(each) is tree.Call and each.arguments else each for each in arms]
    return tuple(const(each.value) for each in arms if type(each) is tree.Literal)


def _are_host_and_gpu(found: Sequence[Value]) -> bool:
    places = {device_place(each, is_device=True) if type(each) in (Const, Device) else None for each in found}
    return HOST in places and len(places) > 1 and None not in places


def _asks_for_gpu(frame: Frame, choice: tree.Conditional) -> bool:
    """Such a choice is for all of a program's tensors, and it only captures if that is a GPU."""
    test = [choice.test, *frame.module.bindings.get(tree.dotted(choice.test), ())]
    names = [each.name if type(each) is tree.Attribute else getattr(each, "id", "") for each in tree.walk(test)]
    return frame.session.index.has_word("asks_for_gpu", " ".join(names).lower())


def _source(frame: Frame, variable: str) -> tree.Expr | None:
    """What is assigned to it, here or by the function around this one."""
    inner = frame.definition
    if variable in frame.variables.sources or inner is None or variable not in inner.node.free or not inner.node.nested:
        return frame.variables.sources.get(variable)
    path = f"{inner.node.name}."
    outer = [each.body for each in frame.module.spelling(variable) if path.startswith(f"{each.node.name}.")]
    assignments = [each for each in tree.walk(outer) if type(each) is tree.Assign]
    return next((each.value for each in assignments if variable in map(tree.dotted, each.targets)), None)
