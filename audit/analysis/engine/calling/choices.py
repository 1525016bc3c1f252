"""Finds the argument of a library call that has to be taken one option at a time."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.placement import device_place, dtype_kind
from audit.analysis.domain.values import HOST, STR, Const, Device, DType, Value, const, options, plain
from audit.analysis.inference import usage
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.source import tree


def among(frame: Frame, row: Row, arguments: Arguments) -> tuple[Value, Sequence[Value]] | None:
    """With its options: a dtype that may make a mask, or a device that may be chosen to be the host."""
    for value, node in arguments.written():
        found = options(plain(value))
        if len(found) > 1 and all(type(each) is DType for each in found) and "bool" in map(dtype_kind, found):
            return value, found
        takes_device = row.role == "device" or ("array" in row.returns and frame.policy.lists_sites)
        if not takes_device or not (len(found) > 1 or found == (STR,)):
            continue
        source = _source(frame, node.id) if type(node) is tree.Name else node
        if type(source) is tree.Conditional:
            # Past the budget for strings, only the source has them.
            found = found if len(found) > 1 else _written(source)
            if _are_host_and_gpu(found) and not _asks_for_gpu(frame, source):
                return value, found
        elif _are_host_and_gpu(found) and _is_chosen_in_file(frame):
            return value, found
    return None


def _written(choice: tree.Conditional) -> tuple[Value, ...]:
    """The strings of `"cpu" if a else torch.device("cuda")`."""
    arms = [choice.then, choice.otherwise]
    arms = [each.arguments[0] if type(each) is tree.Call and each.arguments else each for each in arms]
    return tuple(const(each.value) for each in arms if type(each) is tree.Literal)


def _is_chosen_in_file(frame: Frame) -> bool:
    """For a device that comes from a global, a field or a caller."""
    nodes = tree.walk([usage.body_of(code) for code in usage.spelling(frame.module, "cpu")])
    choices = [each for each in nodes if type(each) is tree.Conditional and _are_host_and_gpu(_written(each))]
    return not all(_asks_for_gpu(frame, each) for each in choices)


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
