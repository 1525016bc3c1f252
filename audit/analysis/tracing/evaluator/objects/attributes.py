"""Reads and writes `value.name`."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import subclasses, tensors
from audit.analysis.tracing.evaluator.data import containers, scalars
from audit.analysis.tracing.evaluator.lookup import imports, library, names, namespaces
from audit.analysis.tracing.evaluator.objects import calls, classes, introspection, unknowns
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Bound,
    Choice,
    Class,
    Descriptor,
    Device,
    Dict,
    External,
    Function,
    Generator,
    Globals,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Method,
    Namespace,
    Slice,
    Source,
    Super,
    Tensor,
    Unknown,
    Value,
    given,
    is_layer,
    leaves,
)
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import Frame, Handler, Machine
from audit.analysis.tracing.recording import host
from audit.source import tree

_MISSING = External("builtins.AttributeError")
_OF_THE_OBJECT = ("__setattr__", "__delattr__", "__getattribute__")
"""In a subclass of a container, these are about its attributes and not its items."""
_INNARDS = ("__dict__", "__defaults__", "__kwdefaults__", "__code__", "__bases__")
"""A trace does not follow what setting one of these does."""


def load(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    if type(base) is Choice:
        base = tensors.as_operand(frame, forking.usable(base), node, is_used=False)
    value = find(frame, base, name, node)
    if type(value) is Choice:
        value = forking.present(value)
    return exceptions.fail(frame.m, "AttributeError") if value is ABSENT else value


def find_or_catch(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    """As `getattr` with a default does: ABSENT also if a property or `__getattr__` says that there is none."""
    if type(base) is Choice:
        return forking.split(frame.m, base, lambda each: find_or_catch(frame, each, name, node))
    if type(base) is not Instance and type(base) is not Globals:
        return find(frame, base, name, node)
    m, handler = frame.m, Handler(frame, _MISSING)
    handler.is_tried = True
    slot = Holder(m.trail.tick())

    def attempt() -> bool:
        m.trail.write(slot, 0, find(frame, base, name, node))
        return False

    try:
        exceptions.with_handlers(m, [handler], attempt)
    except Dead:
        forking.rejoin(m, handler, False)
    else:
        if m.trail.parked:
            forking.rejoin(m, handler, True)
    return slot.cells.get(0, ABSENT)


def find(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    """ABSENT where there is no such attribute."""
    m = frame.m
    match base:
        case Instance():
            if type(base.cls) is Class and (hook := classes.lookup(m, base.cls, "__getattribute__")) is not None:
                return calls.call(frame, hook, given(base, Known(name)), node)
            return of_instance(frame, base, name, node)
        case External():
            return library.member(frame, base, name, node)
        case Tensor():
            stored = base.cells.get(name) if name != "data" else None
            if stored:
                return _read(frame, base, name, stored, node)
            return subclasses.member(frame, base, name, node) or tensors.attribute(frame, base, name, node)
        case Globals():
            value = imports.member(frame, base, name, node)
            return (
                introspection.of_module(frame, base, name) if value is None else _read(frame, base, name, value, node)
            )
        case Class():
            return _of_class(frame, base, name, node)
        case Super():
            return _inherited(frame, base, name, node)
        case Choice():
            return forking.split(m, base, lambda each: find(frame, each, name, node))
        case Unknown():
            return _of_unknown(frame, base, name, node)
        case Known():
            return scalars.attribute(m, base, name)
        case Items() if name in base.names:
            return base.known[base.names.index(name)]
        case Items() | List() | Dict() | Generator():
            return Method(base, name) if containers.has_method(base, name) else introspection.common(m, base, name)
        case Function() if name in base.cells:
            return _read(frame, base, name, base.cells[name], node)
        case Slice() if name in ("start", "stop", "step"):
            return base.bounds[("start", "stop", "step").index(name)]
        case Device():
            return tensors.of_device(m, base, name)
    return introspection.of_callable(frame, base, name, node)


def _read(frame: Frame, holder: Holder, name: str, value: Value, node: tree.Spanned) -> Value:
    m = frame.m
    if type(value) is Choice:
        value = m.resolve(value)
    elif type(value) is Unknown:
        value = names.read_cell(frame, value)
    return host.loaded(frame, holder, name, value, node) if m.graphs else value


def of_instance(frame: Frame, instance: Instance, name: str, node: tree.Spanned) -> Value:
    m, cls = frame.m, instance.cls
    member = classes.lookup(m, cls, name) if type(cls) is Class else None
    if type(member) is Descriptor and member.kind == "property":
        return calls.call(frame, member.function, given(instance), node)
    own = instance.cells.get(name)
    if own is None or (type(member) is Instance and _has(frame, member, "__set__") and _has(frame, member, "__get__")):
        return _not_its_own(frame, instance, member, name, node)
    own = _read(frame, instance, name, own, node)
    if type(own) is Choice and ABSENT in leaves(own):
        if member is None and is_layer(instance) and _has_no_other_attributes(m, instance):
            return own
        return forking.split(
            m, own, lambda each: _not_its_own(frame, instance, member, name, node) if each is ABSENT else each
        )
    return own if own is not ABSENT else _not_its_own(frame, instance, member, name, node)


def _has_no_other_attributes(m: Machine, layer: Instance) -> bool:
    """PyTorch's own `__getattr__` finds only what was set."""
    is_whole = not layer.is_open and classes.unread_base(layer.cls) is None
    return is_whole and not classes.overrides(m, layer, "__getattr__")


def _has(frame: Frame, instance: Instance, name: str) -> bool:
    return type(instance.cls) is Class and classes.lookup(frame.m, instance.cls, name) is not None


def _not_its_own(frame: Frame, instance: Instance, member: Value | None, name: str, node: tree.Spanned) -> Value:
    m, cls = frame.m, instance.cls
    if member is not None:
        if m.graph is not None and type(member) in (Known, Choice, Unknown, Instance):
            # Setting it on the instance is a change too.
            member = host.loaded(frame, instance, name, member, node)
            member = host.loaded(frame, classes.definer(m, cls, name) or instance, name, member, node)
        return bind(frame, member, instance, cls, node)
    if name == "__class__":
        return cls
    if name == "__dict__":
        return introspection.variables(m, instance)
    if name == "__module__" and type(cls) is Class:
        return introspection.of_class(frame, cls, name)
    if instance.inner is not None and (found := find(frame, instance.inner, name, node)) is not ABSENT:
        return found
    if (found := library.of_object(frame, instance, name, node)) is not ABSENT:
        return found
    if type(cls) is Class and (hook := classes.lookup(m, cls, "__getattr__")) is not None:
        return calls.call(frame, hook, given(instance, Known(name)), node)
    unread = classes.unread_base(cls)
    if (instance.is_open or unread is not None) and not name.startswith("__"):
        source = unread or Unknown(0, source=Source.OUTSIDE)
        # A library's method may call those that the project's class overrides.
        is_own = type(cls) is Class and cls.module.is_project
        m.is_doubted |= is_own and m.graph is not None and source.source is Source.LIBRARY
        value = Unknown(m.tests.token(instance, name), source=source.source, detail=source.detail)
        return Choice(m.tests.token("has", instance, name), _read(frame, instance, name, value, node), ABSENT)
    return library.external(m, f"builtins.object.{name}", instance) if hasattr(object, name) else ABSENT


def bind(frame: Frame, member: Value, receiver: Value | None, cls: Value, node: tree.Spanned) -> Value:
    """A class's attribute, as an instance sees it, or as the class itself does if there is no receiver."""
    if type(member) is Function:
        return member if receiver is None else Bound(member, receiver)
    if type(member) is Descriptor:
        if member.kind == "property":
            return member if receiver is None else calls.call(frame, member.function, given(receiver), node)
        return member.function if member.kind == "staticmethod" else Bound(member.function, cls)
    if type(member) is Instance and _has(frame, member, "__get__"):
        return calls.call_method(frame, member, "__get__", given(receiver or NONE, cls), node)
    if type(member) is Choice:
        return forking.split(frame.m, member, lambda each: bind(frame, each, receiver, cls, node))
    return names.read_cell(frame, member) if type(member) is Unknown else member


def special(frame: Frame, instance: Instance, name: str, node: tree.Spanned) -> Value | None:
    """A method that Python looks up on the class."""
    member = classes.lookup(frame.m, instance.cls, name) if type(instance.cls) is Class else None
    return None if member is None or type(member) is Known else bind(frame, member, instance, instance.cls, node)


def _of_class(frame: Frame, cls: Class, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    if name.startswith("__") and (found := introspection.of_class(frame, cls, name)) is not ABSENT:
        return found
    member = classes.lookup(m, cls, name)
    if member is not None:
        if m.graphs:
            member = host.loaded(frame, classes.definer(m, cls, name) or cls, name, member, node)
        return bind(frame, member, None, cls, node)
    if cls.metaclass is not None:
        if (member := classes.lookup(m, cls.metaclass, name)) is not None:
            return bind(frame, member, cls, cls.metaclass, node)
        if not name.startswith("__") and (hook := classes.lookup(m, cls.metaclass, "__getattr__")) is not None:
            return calls.call(frame, hook, given(cls, Known(name)), node)
    return _from_outside_bases(frame, cls, name, None)


def _inherited(frame: Frame, base: Super, name: str, node: tree.Spanned) -> Value:
    m, receiver = frame.m, base.receiver
    cls = receiver.cls if type(receiver) is Instance else subclasses.class_of(receiver) or receiver
    is_metaclass = type(cls) is Class and base.after not in cls.mro and cls.metaclass is not None
    cls = (cls.metaclass or cls) if is_metaclass and type(cls) is Class else cls
    cls = cls if type(cls) is Class and base.after in cls.mro else base.after
    member = classes.lookup(m, cls, name, base.after)
    is_on_class = type(receiver) is Class and not is_metaclass
    if member is not None:
        return bind(frame, member, None if is_on_class else receiver, cls, node)
    if type(receiver) is Tensor and name != "__init__":
        return tensors.attribute(frame, receiver, name, node)
    if type(receiver) is Instance:
        inner = None if name in _OF_THE_OBJECT else receiver.inner
        if inner is not None and (found := find(frame, inner, name, node)) is not ABSENT:
            return found
        if (found := library.of_object(frame, receiver, name, node)) is not ABSENT and name != "__init__":
            return found
    return _from_outside_bases(frame, cls, name, None if name == "__new__" else receiver)


def _from_outside_bases(frame: Frame, cls: Class, name: str, receiver: Value | None) -> Value:
    m = frame.m
    for base in cls.mro:
        if type(base) is External and f"{base.name}.{name}" in m.natives:
            return library.external(m, f"{base.name}.{name}", receiver)
    if (unread := classes.unread_base(cls)) is not None and name not in ("__new__", "__setattr__", "__getattribute__"):
        if name == "__init__" and type(receiver) is Instance:
            receiver.is_open = True
        return Unknown(m.tests.token(cls, name), source=unread.source, detail=unread.detail)
    return library.external(m, f"builtins.object.{name}", receiver) if hasattr(object, name) else ABSENT


def _of_unknown(frame: Frame, base: Unknown, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    holder = unknowns.attributes_of(m, base)
    if name in holder.cells:
        return _read(frame, holder, name, forking.present(holder.cells[name]), node)
    is_guess = base.token not in m.remembered
    hinted = unknowns.as_hinted(frame, base, name)
    if hinted is not None and (found := find(frame, hinted, name, node)) is not ABSENT:
        if not is_guess or not isinstance(found, Method | Bound):
            return found
        # `args.compile` and `args.cuda` are read, not called. They are options rather than methods.
        del m.remembered[base.token]
    if name in ("shape", "ndim", "dtype", "device") and unknowns.may_be_array(base):
        return find(frame, unknowns.as_tensor(m, base), name, node)
    kind = abstract.STR if name in ("__name__", "__version__") else abstract.UNKNOWN
    return _read(frame, holder, name, unknowns.derive(m, base, name, kind=kind), node)


def store(frame: Frame, base: Value, name: str, value: Value, node: tree.Spanned) -> None:
    m = frame.m
    if type(base) is Choice:
        forking.split(m, forking.usable(base), lambda each: store(frame, each, name, value, node) or NONE)  # type: ignore[func-returns-value]
    elif type(base) is Instance and (hook := special(frame, base, "__setattr__", node)) is not None:
        calls.call(frame, hook, given(Known(name), value), node)
    else:
        store_plainly(frame, base, name, value, node)


def store_plainly(frame: Frame, base: Value, name: str, value: Value, node: tree.Spanned) -> None:
    m = frame.m
    m.is_doubted |= name in _INNARDS and frame.module.is_project
    if type(base) is Instance and name == "__class__" and type(value) is Class:
        # The trail can't undo this for another path.
        m.is_doubted |= m.trail.forks > 0
        base.cls = value
        return
    if type(base) is Instance and type(base.cls) is Class and value is not ABSENT:
        member = classes.lookup(m, base.cls, name)
        if type(member) is Descriptor and member.setter is not None:
            calls.call(frame, member.setter, given(base, value), node)
            return
        if type(member) is Instance and _has(frame, member, "__set__"):
            calls.call_method(frame, member, "__set__", given(base, value), node)
            return
    if type(base) is Class and base.api and (setter := classes.lookup(m, base, f"set_default{name}")) is not None:
        calls.call(frame, setter, given(value), node)
    if type(base) is External:
        base = library.attributes_of(m, base)
    elif type(base) is Unknown:
        base = unknowns.attributes_of(m, base)
    elif isinstance(base, Namespace):
        namespaces.find(m, base, name)
    elif type(base) is Tensor and name == "data" and type(value) is Tensor:
        value = tensors.storage_of(frame, value, node)
    if isinstance(base, Holder):
        if type(base) is Class and name == "__name__":
            base.name = getattr(value, "value", base.name)
        host.write(frame, base, name, value, node)
