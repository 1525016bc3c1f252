"""Walks over a tree of `torch.nn` modules, and over what a tensor was computed from. The model would be slow at it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import iteration
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Arguments,
    Buffer,
    Class,
    Dict,
    Instance,
    Items,
    Known,
    Tensor,
    Value,
    given,
    is_layer,
    is_none,
    leaves,
    origins_of,
    text_of,
)
from audit.analysis.tracing.machine import At, Frame, Machine, Native
from audit.analysis.tracing.recording import host, structure, work
from audit.source import tree

_BUFFER_NAMES = "_buffer_names"
_IS_BUFFER = "_is_buffer"
_MORE = "_more"
"""Layers that were added to a list of unknown length."""


def _members(m: Machine, layer: Value, kind: str) -> Iterator[tuple[str, Value]]:
    """`modules`, `parameters` or `buffers`."""
    cells = layer.cells if type(layer) is Instance else {}
    registered = cells.get(_BUFFER_NAMES)
    buffers = registered.cells if type(registered) is Dict else {}
    for name, held in list(cells.items()):
        options = leaves(m.resolve(held))
        for value in (
            [item for each in options if type(each) is Items for item in each.known + each.extra]
            if name == _MORE
            else options
        ):
            if kind == "modules":
                is_wanted = is_layer(value)
            else:
                is_buffer = name in buffers or _IS_BUFFER in getattr(value, "cells", ())
                is_wanted = type(value) is Tensor and (value.is_parameter if kind == "parameters" else is_buffer)
            if is_wanted:
                yield name, value


def _descendants(m: Machine, layer: Value, prefix: str, seen: set[Value]) -> Iterator[tuple[str, Value]]:
    if layer not in seen:
        seen.add(layer)
        yield prefix, layer
        for name, child in _members(m, layer, "modules"):
            yield from _descendants(m, child, f"{prefix}.{name}" if prefix else name, seen)


def _named(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Pairs of a name and a member of the given kind: the layer's own, or all that are below it."""
    m, layer, kind = frame.m, arguments.at(0), text_of(arguments.at(1)) or ""
    if kind == "items":
        return _in_order(frame, layer, node)
    if not getattr(arguments.at(2), "value", True):
        found = list(_members(m, layer, kind))
    elif kind == "modules":
        found = list(_descendants(m, layer, "", set()))
    else:
        owners = _descendants(m, layer, "", set())
        found = [
            (f"{path}.{name}".lstrip("."), each) for path, owner in owners for name, each in _members(m, owner, kind)
        ]
    has_names = len(arguments.positional) < 4
    return Items(
        tuple(
            [
                Items((m.unknown(abstract.STR) if _MORE in name else Known(name), each)) if has_names else each
                for name, each in found
            ]
        )
    )


def _in_order(frame: Frame, container: Value, node: tree.Spanned) -> Items:
    """What a list of layers holds. From the first that may be missing on, each may be there any number of times."""
    m = frame.m
    known: list[Value] = []
    extra: list[Value] = []
    for name, held in getattr(container, "cells", {}).items():
        value = m.resolve(held)
        options = leaves(value)
        if name == _MORE:
            extra += [item for each in options if type(each) is Items for item in each.known + each.extra]
        elif any(is_layer(each) or type(each) is Tensor for each in options) or name.isdigit():
            (extra if extra or ABSENT in options else known).append(forking.present(value))
            if m.graph is not None and type(container) is Instance and (container, name) not in m.graph.loads:
                host.loaded(frame, container, name, value, node, f"layer {name}")
    if m.graph is not None and type(container) is Instance:
        work.freeze(m.graph, At(frame, node), structure.as_origin(m, container, structure.KEYS))
    return Items(tuple(known), tuple(extra))


def _by_count(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """The items that are there once, and then those that may be there any number of times."""
    items = iteration.collect(frame, arguments.at(0), node)
    return Items((Items(items.known), Items(items.extra)))


def _convert(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Call a tensor method, such as `cuda`, on all of a layer's state. Parameters keep their identity.

    Returns the layers that have an `_apply` of their own, which may hold more.
    """
    m, method, rest = frame.m, text_of(arguments.at(1)) or "", arguments.rest().rest()
    casts = method not in ("cuda", "cpu", "to")
    layers = [layer for _, layer in _descendants(m, arguments.at(0), "", set())]
    for layer in layers:
        for kind in ("parameters", "buffers"):
            for name, tensor in _members(m, layer, kind):
                assert type(tensor) is Tensor and type(layer) is Instance
                before = tensors.storage_of(frame, tensor, node)
                if casts and before.array.dtype in ("int", "bool"):
                    continue
                after = tensors.call_method(frame, before, method, rest, node)
                if type(after) is Tensor and before.array.dtype in ("int", "bool"):
                    after.array, after.dtype = (
                        type(after.array)(
                            after.array.library, after.array.place, before.array.dtype, before.array.rank
                        ),
                        before.dtype,
                    )
                if type(after) is Tensor and (after.buffers, after.array.place) != (before.buffers, before.array.place):
                    after.buffers[0].converted = False
                    after.cells.update({key: each for key, each in tensor.cells.items() if key == _IS_BUFFER})
                    holder, key = (tensor, "data") if kind == "parameters" else (layer, name)
                    host.write(frame, holder, key, after, node, name)
    return Items(tuple([layer for layer in layers if classes.overrides(m, layer, "_apply")]))


def _set_training(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Returns the layers below that have a `train` of their own, and are left to it."""
    m, pending = frame.m, [arguments.at(0)]
    left: list[Value] = []
    seen = set(pending)
    while pending:
        attributes.store_plainly(frame, layer := pending.pop(), "training", arguments.at(1), node)
        for _, child in _members(m, layer, "modules"):
            if child not in seen and type(child) is Instance and type(child.cls) is Class:
                seen.add(child)
                (left if classes.overrides(m, child, "train") else pending).append(child)
    return Items(tuple(left))


def _load_unknown_state(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """It is copied into a layer's tensors, or if the second argument holds, it takes their place."""
    m, assigns = frame.m, getattr(arguments.at(1), "value", True)
    for _, layer in _descendants(m, arguments.at(0), "", set()):
        for kind in ("parameters", "buffers"):
            for name, tensor in _members(m, layer, kind):
                assert type(tensor) is Tensor and type(layer) is Instance
                if not assigns:
                    tensors.write_into(frame, "load_state_dict", tensor, [], node, keeps_contents=False)
                    continue
                stored = tensors.storage_of(frame, tensor, node)
                place = abstract.DEVICE if stored.array.place == abstract.DEVICE else abstract.UNPLACED
                loaded = tensors.allocate(frame, "load_state_dict", replace(stored.array, place=place), node)
                tensors.set_shape(m, loaded, stored.shape)
                loaded.is_parameter = tensor.is_parameter
                loaded.cells.update({key: each for key, each in tensor.cells.items() if key == _IS_BUFFER})
                host.write(frame, layer, name, loaded, node, name)
    return NONE


def _on_backward(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    tensor = tensors.as_operand(frame, arguments.at(0), node)
    for buffer in tensors.storage_of(frame, tensor, node).buffers if type(tensor) is Tensor else ():
        buffer.backward += (arguments.at(1),)
    return NONE


def _ancestors(tensor: Tensor, parents: Callable[[Buffer], tuple[Buffer, ...]]) -> dict[Buffer, None]:
    found: dict[Buffer, None] = {}
    pending = list(tensor.buffers)
    while pending:
        if (buffer := pending.pop()) not in found:
            found[buffer] = None
            pending += parents(buffer)
    return found


def _backward(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Call what was registered on the way to a tensor, and return the parameters that it depends on."""
    m, start = frame.m, tensors.as_operand(frame, arguments.at(0), node)
    if type(start) is not Tensor:
        return Items(())
    # A hook that is missed would hide its sites, so those are looked for on every way.
    seen = _ancestors(start, lambda buffer: buffer.differentiable)
    for hook in (each for buffer in _ancestors(start, lambda buffer: buffer.parents) for each in buffer.backward):
        calls.call(
            frame,
            hook,
            given(
                tensors.allocate(
                    frame, "gradient", type(start.array)("torch", start.array.place, "float"), node, [start]
                )
            ),
            node,
        )
    for stored, parameter in list(m.stored_weights.items()) if m.graph is not None else ():
        if stored.buffers[0] in seen and (flag := parameter.cells.get("requires_grad")) is not None and m.graph:
            flag = host.loaded(frame, parameter, "requires_grad", flag, node, "requires_grad")
            work.freeze(m.graph, At(frame, node), origins_of(flag))
    used = [each for stored, each in m.stored_weights.items() if stored.buffers[0] in seen and _needs_gradient(each)]
    wanted = dict.fromkeys([*m.parameters, *used, *filter(_needs_gradient, m.gradient_leaves)])
    return Items(tuple([each for each in wanted if tensors.storage_of(frame, each, node).buffers[0] in seen]))


def _needs_gradient(tensor: Tensor) -> bool:
    return getattr(tensor.cells.get("requires_grad"), "value", True) is not False


def _note_leaf(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if type(tensor := arguments.at(0)) is Tensor and not tensor.is_parameter:
        frame.m.gradient_leaves.append(tensor)
    return NONE


def _note_parameter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: an optimiser updates these, so a backward pass has to give them gradients."""
    items = iteration.collect(frame, arguments.at(0), node)
    frame.m.parameters += [each for each in items.known + items.extra if type(each) is Tensor and not is_none(each)]
    return NONE


NATIVES: dict[str, Native] = {
    "_tracing.named": _named,
    "_tracing.by_count": _by_count,
    "_tracing.convert": _convert,
    "_tracing.set_training": _set_training,
    "_tracing.load_unknown_state": _load_unknown_state,
    "_tracing.on_backward": _on_backward,
    "_tracing.backward": _backward,
    "_tracing.differentiate": _note_leaf,
    "_tracing.optimise": _note_parameter,
}
