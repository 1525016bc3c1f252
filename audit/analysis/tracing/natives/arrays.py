"""Devices, kernels and operators: the catalogue's roles that are not about capture."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.domain.placement import device_place
from audit.analysis.tracing.evaluator.arrays import abstraction, rows, shapes, subclasses, tensors
from audit.analysis.tracing.evaluator.lookup import library, registries
from audit.analysis.tracing.evaluator.objects import calls, unknowns
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import (
    NONE,
    Arguments,
    Bound,
    Class,
    Device,
    External,
    Function,
    Instance,
    Items,
    Known,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    integer_of,
    is_none,
    text_of,
)
from audit.analysis.tracing.machine import DEVICE, Frame, Native
from audit.source import tree

_ALIGNMENT = 512
_KERNEL = "_tracing.Kernel"


def _device(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    def named(value: Value) -> Value:
        if type(value) is Device or is_none(value):
            return value
        if text_of(value) == abstraction.META:
            return Device(abstraction.META)
        return Device(device_place(abstraction.of(frame.m, value), is_device=True) or abstract.UNPLACED)

    return forking.mapped(frame.m, next(iter(arguments.values()), NONE), named)


def _set_default_device(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    first = arguments.at(0)
    name = first.name if type(first) is External else text_of(first)
    is_type = name is not None and name.endswith("Tensor")
    device = (
        Device(abstract.DEVICE if ".cuda." in (name or "") else abstract.HOST)
        if is_type
        else _device(frame, arguments, node)
    )
    frame.m.trail.write(frame.m.process, DEVICE, device)
    return NONE


def _parameter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m

    def wrap(data: Value) -> Value:
        if type(data) is not Tensor:
            data = tensors.allocate(frame, "parameter", abstract.Array("torch", abstract.UNPLACED), node)
        parameter = tensors.storage_of(frame, data, node).alias(m.trail.tick())
        parameter.is_parameter, parameter.is_detached = True, False
        parameter.cells["requires_grad"] = arguments.get(1, "requires_grad") or Known(True)
        return parameter

    return forking.mapped(m, arguments.at(0, "data"), wrap)


def _make_subclass(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return subclasses.as_instance(frame, arguments.at(0), arguments.at(1, "data"), node)


def _default_hook(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Through `super()` it is given a class, and through `Tensor` none."""
    passed = arguments if type(arguments.at(0)) is Class else arguments.after(External("torch.Tensor"))
    return calls.call(frame, library.external(frame.m, "_tracing.keep_class"), passed, node)


def _compute(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: a new float tensor, of the first argument's shape unless that is None, from the rest."""
    m = frame.m
    operands = [tensors.as_operand(frame, each, node) for each in arguments.positional[1:]]
    operands = [
        unknowns.as_tensor(m, each) if type(each) is Unknown and unknowns.may_be_array(each) and not position else each
        for position, each in enumerate(operands)
    ]
    found = [tensors.storage_of(frame, each, node).array for each in abstraction.tensors_in(m, operands)]
    places = [each.place for each in found]
    place = next(
        (each for each in (abstract.DEVICE, abstract.UNPLACED, abstract.HOST) if each in places), abstract.UNPLACED
    )
    sizes = arguments.at(0)
    shape = (
        shapes.listed(m, given(sizes), 0) if type(sizes) is not Items or sizes.known else None if sizes.extra else ()
    )
    rank = integer_of(arguments.keywords.get("rank"))
    reads = any(each.reads_in_backward for each in found)
    array = abstract.Array("torch", place, "float", abstract.SOME_RANK if rank is None else rank, False, reads)
    return tensors.result_of(frame, "layer", array, operands, node, shape=shape)


def _launch(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: work that writes the arrays in the first argument, from those and the numbers in the rest."""
    m, operands = frame.m, [tensors.as_operand(frame, each, node) for each in arguments.values()[1:]]
    targets = abstraction.tensors_in(m, [arguments.at(0)])
    for target in targets:
        tensors.write_into(frame, "kernel", target, operands, node, keeps_contents=False)
    if not targets:
        tensors.launch_unseen(frame, abstraction.tensors_in(m, operands), abstraction.origins_in(m, operands), node)
    return NONE


def _result_like(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: what a kernel gives for these arguments."""
    found = abstraction.tensors_in(frame.m, arguments.values())
    array = abstract.Array(found[0].array.library if found else "cupy", abstract.DEVICE)
    return tensors.result_of(frame, "kernel", array, arguments.values(), node)


def _is_floating(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    kind = getattr(abstraction.of(frame.m, arguments.at(0)), "dtype", "")
    return Known(kind == "float") if kind else frame.m.unknown(abstract.BOOL)


def _size_from(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: a size that is the same whenever the arguments' shapes are."""
    return Unknown(frame.m.tests.token(*map(tensors.outline, arguments.positional)), abstract.INT)


def _address(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Runners compare addresses, to learn whether a buffer has moved. Only equality and alignment mean anything."""
    m, tensor = frame.m, tensors.as_operand(frame, arguments.at(0), node, is_used=False)
    if type(tensor) is not Tensor:
        return m.unknown(abstract.INT)
    first, *others = (stored := tensors.storage_of(frame, tensor, node)).buffers
    if others or first.made is None or stored.offset:
        return Unknown(m.tests.token("address", stored.buffers, stored.offset), abstract.INT)
    return Known(abs(first.born) * _ALIGNMENT)


def _apply_row(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: note the sites that the catalogue has for a name."""
    name = text_of(arguments.at(0)) or ""
    if frame.m.graph is not None and (row := frame.m.index.rows.get(name)) is not None:
        rows.consult(frame, name, row, rows.with_defaults(frame.m, row, arguments.rest()), node)
    return NONE


def _array_module(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    found = abstraction.tensors_in(frame.m, arguments.values())
    is_on_gpu = any(each.array.place != abstract.HOST for each in found) or any(
        type(each) is Unknown for each in arguments.values()
    )
    names = ("scipy", "cupyx.scipy") if "scipy" in (text_of(arguments.at(0)) or "") else ("numpy", "cupy")
    return library.external(frame.m, names[is_on_gpu])


def _model(name: str) -> Native:
    """A role that a model performs. It is not told which name was called."""
    return lambda frame, arguments, node: calls.call(frame, library.external(frame.m, name), arguments.rest(), node)


def _wraps_first(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    first = arguments.get(1)
    is_callable = isinstance(first, Function | Bound | Class | Instance | External) or (
        type(first) is Unknown and unknowns.may_be_array(first)
    )
    return first if first is not None and is_callable else library.construct(frame, "_tracing.Transparent")


def _register_operator(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    name = (text_of(arguments.at(0)) or "").rpartition("::")[2].partition(".")[0]
    frame.m.trail.write(frame.m.process, f"operator {name}", arguments.at(1))
    return NONE


def _operator(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A call of `torch.ops.<namespace>.<name>`."""
    m, spelled = frame.m, text_of(arguments.at(0)) or ""
    namespace, name, *_ = *spelled.split(".")[2:], ""
    if namespace == "aten":
        return library.call(frame, f"torch.{name}", arguments.rest(), node)
    if (row := m.index.rows.get(api := f"{namespace}.ops.{name}")) is not None:
        return rows.apply(frame, api, row, arguments.rest(), node)
    if f"operator {name}" not in m.process.cells:
        registries.fill(m, frame.module, name)
    function = m.process.cells.get(f"operator {name}") or Unknown(m.tests.token(spelled), source=Source.COMPILED)
    return calls.call(frame, function, arguments.rest(), node)


def _setting(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: change the default of a keyword argument, wherever a row has it."""
    frame.m.trail.write(frame.m.process, ("default", text_of(arguments.at(0))), arguments.at(1))
    return NONE


NATIVES: dict[str, Native] = {
    "torch.device": _device,
    "torch.set_default_device torch.set_default_tensor_type": _set_default_device,
    "torch.get_default_device": lambda frame, arguments, node: Device(rows.default_place(frame.m)),
    "torch.nn.Parameter torch.nn.UninitializedParameter": _parameter,
    "torch.Tensor._make_subclass torch.Tensor.__new__": _make_subclass,
    "torch.Tensor.__torch_function__": _default_hook,
    "torch.ops.*": _operator,
    "_tracing.compute": _compute,
    "_tracing.launch": _launch,
    "_tracing.result_like": _result_like,
    "_tracing.is_floating": _is_floating,
    "_tracing.size_from": _size_from,
    "_tracing.address": _address,
    "_tracing.apply_row": _apply_row,
    "_tracing.register_operator": _register_operator,
    "_tracing.set_default": _setting,
    "role:array-module": _array_module,
    "role:device-module": lambda frame, arguments, node: library.external(frame.m, "torch.cuda"),
    "role:wraps-first": _wraps_first,
    "role:calls-first": lambda frame, arguments, node: calls.call(
        frame,
        arguments.at(1),
        Arguments(
            arguments.positional[2:],
            {
                key: each
                for key, each in arguments.keywords.items()
                if key not in ("use_reentrant", "preserve_rng_state")
            },
        ),
        node,
    ),
    "role:same-as-first": lambda frame, arguments, node: arguments.get(1, "module") or NONE,
    "role:loads-extension": lambda frame, arguments, node: frame.m.unknown(source=Source.COMPILED),
    "role:kernel": _model(_KERNEL),
    "role:memoize": _model("functools.lru_cache"),
    "role:custom-op": _model("_tracing.custom_operator"),
}
