"""Instances of a subclass of `torch.Tensor`: tensors that also have a class, whose hook sees each operation."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import abstraction, tensors
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes, unknowns
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import Arguments, Class, External, Items, Tensor, Unknown, Value, given
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree

_CLASS = "__class__"
_HOOK = "__torch_function__"
_HOOKS_ARE_OFF = "no torch function"


def class_of(value: Value) -> Class | None:
    cls = value.cells.get(_CLASS) if type(value) is Tensor else None
    return cls if type(cls) is Class else None


def extends(cls: Class, name: str) -> bool:
    return any(type(each) is External and each.name == name for each in cls.mro)


def as_instance(frame: Frame, cls: Value, data: Value, node: tree.Spanned) -> Value:
    """It shares the data's memory."""
    m = frame.m

    def convert(plain: Value) -> Value:
        if type(plain) is Unknown and unknowns.may_be_array(plain):
            plain = unknowns.as_tensor(m, plain)
        if type(plain) is not Tensor:
            plain = tensors.allocate(frame, "tensor", abstract.Array("torch", abstract.HOST), node)
        made = tensors.storage_of(frame, plain, node).alias(m.trail.tick())
        if type(cls) is Class:
            made.cells[_CLASS], made.is_parameter = cls, extends(cls, "torch.nn.Parameter")
            m.has_tensor_subclasses = True
        return made

    return forking.mapped(m, data, convert)


def member(frame: Frame, tensor: Value, name: str, node: tree.Spanned) -> Value | None:
    """What its class defines."""
    cls = class_of(tensor)
    found = cls and classes.lookup(frame.m, cls, name)
    return found and cls and attributes.bind(frame, found, tensor, cls, node)


def intercepted(frame: Frame, api: str, arguments: Arguments, node: tree.Spanned) -> Value | None:
    """What the hook makes of a call, if one of its arguments has one."""
    m = frame.m
    if not m.has_tensor_subclasses or (cls := _hooked_class(m, arguments)) is None:
        return None
    if classes.lookup(m, cls, _HOOK) is None:
        hook = library.external(m, "_tracing.keep_class", cls)
    else:
        hook = attributes.load(frame, cls, _HOOK, node)
    passed = Items(tuple(arguments.positional), (arguments.more,) if arguments.more else ())
    return calls.call(
        frame, hook, given(library.external(m, api), Items((cls,)), passed, m.new_dict(arguments.keywords)), node
    )


def operate(frame: Frame, name: str, a: Value, b: Value, node: tree.Spanned) -> Value | None:
    """An operator, by its special method's name without the underscores."""
    if not frame.m.has_tensor_subclasses or _are_hooks_off(frame.m):
        return None
    for subject, spelling, other in ((a, f"__{name}__", b), (b, f"__r{name}__", a)):
        if (method := member(frame, subject, spelling, node)) is not None:
            return calls.call(frame, method, given(other), node)
    return intercepted(frame, f"operator.{name}{'_' * (name in ('and', 'or'))}", given(a, b), node)


def _are_hooks_off(m: Machine) -> bool:
    return bool(getattr(m.context.cells.get(_HOOKS_ARE_OFF), "value", None))


def _hooked_class(m: Machine, arguments: Arguments) -> Class | None:
    found = () if _are_hooks_off(m) else abstraction.tensors_in(m, arguments.values())
    return next(filter(None, (class_of(each) for each in found if not each.is_parameter)), None)
