"""The attributes of instances of the project's classes."""

from __future__ import annotations

from typing import NamedTuple

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import bound, is_hazard, join, join_all, keep, loosen, mapping, surely, symbol
from audit.analysis.domain.values import (
    AGED,
    ANY_FIELD,
    CONTENTS,
    NO_FIELDS,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    Ancestors,
    Array,
    Class,
    Either,
    External,
    Function,
    Instance,
    Mapping,
    Method,
    Object,
    Partial,
    Super,
    Symbol,
    Unknown,
    Value,
    Wrapped,
    const,
    options,
    plain,
)
from audit.analysis.domain.wrappers import (
    Cached,
    ClassMethod,
    DeviceKernel,
    NamedTupleType,
    Property,
    StaticMethod,
    is_callable,
    is_function,
)
from audit.analysis.engine.calling import calls, library_calls, methods, unknown_calls
from audit.analysis.engine.lookup import (
    fields,
    inherited_containers,
    library_bases,
    overrides,
    patches,
    value_writes,
    writes,
)
from audit.analysis.engine.syntax import assignment, containers, special_methods, with_blocks
from audit.analysis.inference import classes, cut_objects, guessing, subclasses
from audit.analysis.library.index import MODULE
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import STORED


def attribute(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value:
    written = instance.fields.get(name)
    if type(written) is Unknown:
        return cut_objects.refine(frame.session, written, fields.declared(frame.session, instance.cls, name))
    if written is not None and surely(written) is written:
        return written
    if name.startswith(tree.POSITION):
        matched = list(classes.record_fields(frame.session, instance.cls))[int(name.removeprefix(tree.POSITION)) :]
        return attribute(frame, traced, instance, matched[0], node) if matched else UNKNOWN
    if name == "__class__":
        return subclasses.class_of_instance(frame.session, instance)
    if name == "__dict__":
        assignment.note_write(frame, traced, "", node)
        return _namespace(frame, instance, node)
    if frame.policy.follows_overrides and not instance.exact:
        value = overrides.attribute(frame, traced, instance, name, node)
    else:
        value = own(frame, traced, instance, name, node)
    if frame.policy.sees_patches and instance.age == AGED:
        for cls in frame.session.memo.repeat(instance.cls, _later_classes, frame.session, instance.cls):
            if name in cls.definition.bindings:
                other = Instance(cls, True)
                value = join(plain(value or NOTHING), own(frame, other, other, name, node) or NOTHING)
    if written is not None:
        return surely(written) if value is None else join(surely(written), plain(value))
    if value is None:
        value = _undeclared(frame, traced, instance, name, node)
    hint = frame.session.hint(name)
    return guessing.named(hint, value) if hint else value


def _namespace(frame: Frame, instance: Instance, node: tree.Spanned) -> Value:
    held = {
        name: plain(attribute(frame, instance, instance, name, node)) for name in fields.names(frame.session, instance)
    }
    arrays = {name: [each for each in options(value) if type(each) is Array] for name, value in held.items()}
    entries: dict[Value, Value] = {
        const(name): join_all([UNKNOWN, *found]) for name, found in arrays.items() if found and name.isidentifier()
    }
    return mapping(entries, STR, join_all([UNKNOWN, *(each for found in arrays.values() for each in found)]))


class Manner(NamedTuple):
    """All that a field's value depends on of the code that reads it."""

    on_route: bool
    sees_patches: bool
    below_a_value: bool


def manner_of(frame: Frame) -> Manner:
    return Manner(frame.policy.is_on_route, frame.policy.sees_patches, frame.is_below_a_value)


def plain_method(session: Session, instance: Instance, name: str, manner: Manner) -> Value | None:
    """Bound, unless it is decorated, patched or hidden by a field."""
    _, member, value, always_set, _ = _held(session, instance, name, *manner)
    return bound(member, instance) if type(member) is Function and value is None and not always_set else None


def own(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value | None:
    session = frame.session
    asked = instance, name, *manner_of(frame)
    # One that has been written to on this path is seldom seen again.
    held = _held(session, *asked) if instance.fields else session.memo.repeat(asked, _held, session, *asked)
    is_property, member, value, always_set, stable = held
    if is_property and member is not None:
        found = bind(frame, member, traced, instance.cls, node)
        return found if value is None else join(plain(found), value)
    if member is not None and not always_set:
        if not stable and value is None and member != NONE and not is_callable(member):
            member = loosen(member)
        member = bind(frame, member, traced, instance.cls, node)
        if value is None and ((stable and frame.policy.trusts_constants) or type(member) is Partial):
            return member
        if value is None and member == NONE:
            value = fields.declared(session, instance.cls, name)
        value = member if value is None else join(value, member)
    if value is None or type(traced) is not Symbol or not traced.owner:
        return value
    is_derived = type(value) is Symbol or (type(value) is Either and bool(value.conditions))
    return value if stable and is_derived else _field_symbol(frame, traced, name, value)


def _held(
    session: Session, instance: Instance, name: str, on_route: bool, sees_patches: bool, below_a_value: bool
) -> tuple[bool, Value | None, Value | None, bool, bool]:
    """Whether it is a property, the class's member, and what `fields.value_of` says."""
    member = classes.member(session, instance.cls, name)
    if type(member) is Property:
        return True, member, _in_place_of(session, instance, name, member) if sees_patches else None, False, False
    value, always_set, stable = fields.value_of(session, instance, name, on_route=on_route, below_a_value=below_a_value)
    is_sought = session.policy.trusts_constants
    if is_sought and (patch := value_writes.to_class(session, instance.cls, name, keeps_cuts=on_route)) is not NOTHING:
        member = join(plain(member or NOTHING), patch)
    return False, member, value, always_set, stable and ANY_FIELD not in instance.fields


def _in_place_of(session: Session, instance: Instance, name: str, member: Property) -> Value | None:
    """A cached property can be assigned."""
    if type(member.inner) is not Cached or not writes.to_attribute(session, name):
        return None
    stored_there = patches.of_field(session, instance.cls, name, UNKNOWN)
    return None if stored_there is NOTHING else stored_there


def _later_classes(session: Session, cls: Class) -> list[Class]:
    """Those that are assigned to the `__class__` of such an object."""
    return [each for each in options(patches.of_field(session, cls, "__class__", NOTHING)) if type(each) is Class]


def _field_symbol(frame: Frame, holder: Symbol, name: str, value: Value) -> Value:
    path = f"{holder.path}.{name}"
    if len(path) > frame.session.limits.symbol_length:
        return loosen(plain(value))
    return symbol(holder.owner, path, value)


def _undeclared(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value:
    """What a library's base class or `__getattr__` provides."""
    found = _from_library(frame, traced, instance.cls, name, node)
    if found is not None:
        return found
    computed = surely(instance.fields.get(ANY_FIELD) or (instance.born or NO_FIELDS).get(ANY_FIELD, NOTHING))
    if is_hazard(computed):
        return join(UNKNOWN, computed)
    if name == CONTENTS:
        return UNKNOWN
    special_methods.call_in_subclasses(frame, instance, ("__getattr__",), node, const(name))
    provider = classes.member(frame.session, instance.cls, "__getattr__")
    if provider is not None and not is_function(provider):
        # As in `__getattr__ = dict.__getitem__`.
        items = inherited_containers.contents(frame, instance, node)
        return containers.lookup(items, const(name)) if type(items) is Mapping else origins.strongest(items or UNKNOWN)
    if classes.defines(instance.cls, "__getattr__") and frame.policy.follows_overrides and not name.startswith("__"):
        provided = plain(methods.call_method(frame, instance, "__getattr__", given(const(name)), node))
        return join(UNKNOWN, provided) if classes.is_module(frame.session, instance.cls) else provided
    if type(traced) is Symbol and traced.owner:
        return _field_symbol(frame, traced, name, UNKNOWN)
    return _of_unread_base(frame, instance.cls)


def _from_library(frame: Frame, traced: Value, cls: Class, name: str, node: tree.Spanned) -> Value | None:
    if (method := inherited_containers.method(frame.session, traced, cls, name)) is not None:
        return method
    if (method := library_bases.method(frame, traced, cls, name, node)) is not None:
        return method
    for ancestor in cls.ancestors:
        if type(ancestor) is External and (member := frame.session.index.member(ancestor.name, name)):
            if member[1].attribute:
                return library_calls.apply(frame, *member, Arguments([traced], [None]), node)
            return bound(External(member[0]), traced)
        if type(ancestor) is External and MODULE in frame.session.index.lineage(ancestor.name):
            if name == "forward":
                return library_bases.forward(frame, traced, cls, ancestor.name, node)
            if ancestor.name != MODULE and name.startswith("_") and name.endswith("forward"):
                # A layer's own helper, such as `_conv_forward`, does what the layer does.
                return Object(ancestor.name)
    return None


def bind(frame: Frame, member: Value, receiver: Value, cls: Class, node: tree.Spanned) -> Value:
    """A class's attribute, as one of its instances sees it."""
    if type(member) is Function:
        return bound(member, receiver)
    if type(member) is Either:
        return keep(member, lambda option: bind(frame, option, receiver, cls, node))
    if type(member) is Partial and type(member.function) is Function and not member.positional:
        return bound(member, receiver)
    if not isinstance(member, Wrapped) or isinstance(member, DeviceKernel | NamedTupleType):
        is_descriptor = type(member) is Instance and classes.defines(member.cls, "__get__")
        return methods.call_method(frame, member, "__get__", given(receiver, cls), node) if is_descriptor else member
    if type(member) is Property:
        holder = node.value if type(node) is tree.Attribute else None
        return calls.call(frame, member.inner, Arguments([receiver], [holder]), node)
    if type(member) is StaticMethod:
        return member.inner
    return bound(member.inner, cls) if type(member) is ClassMethod else bound(member, receiver)


def inherited(frame: Frame, base: Super, name: str, node: tree.Spanned) -> Value:
    receiver = plain(base.receiver)
    cls = receiver.cls if type(receiver) is Instance else receiver if type(receiver) is Class else None
    if cls is None or all(each.definition is not base.after for each in classes.lineage(cls)):
        own = classes.class_of(frame.session, base.after)
        # A subclass that a decorator makes stands as patches on the class that it was given.
        cls = cls if cls is not None and own.ancestors == Ancestors((UNKNOWN,)) and base.after.node.nested else own
    value = _next_in_line(frame, base, cls, name, node)
    if type(receiver) is not Instance or receiver.exact or receiver.age != AGED or not frame.policy.follows_overrides:
        return value
    heirs = subclasses.reordering(frame.session, cls, name, base.after)
    others = [_next_in_line(frame, Super(base.after, Instance(each, False)), each, name, node) for each in heirs]
    return join_all([value, *others]) if others else value


def _next_in_line(frame: Frame, base: Super, cls: Class, name: str, node: tree.Spanned) -> Value:
    receiver = plain(base.receiver)
    is_in_line = any(each.definition is base.after for each in classes.lineage(cls))
    member = classes.member(frame.session, cls, name, after=base.after if is_in_line else None)
    if member is not None:
        return bind(frame, member, base.receiver, cls, node)
    if name in ("__enter__", "__exit__") and (context := with_blocks.library_capture(frame, cls)) is not None:
        return Method(context, name)
    if (found := _from_library(frame, base.receiver, cls, name, node)) is not None:
        return found
    if name == "__call__" and classes.is_module(frame.session, cls) and type(receiver) is Instance:
        return attribute(frame, base.receiver, receiver, "forward", node)
    if name == "__setattr__":
        return bound(External("builtins.setattr"), base.receiver)
    outside = [each for each in cls.ancestors if type(each) is not Class]
    if all(type(each) is External and calls.is_known(frame.session, each.name) for each in outside):
        return Method(Object("builtins.object"), name)
    return _of_unread_base(frame, cls)


def _of_unread_base(frame: Frame, cls: Class) -> Value:
    bases = [each.name for each in cls.ancestors if type(each) is External]
    missing = next(filter(None, [unknown_calls.missing_package(frame, name) for name in bases]), "")
    return origins.from_package(missing) if missing else UNKNOWN


def surely_has(frame: Frame, instance: Instance, name: str) -> bool:
    written = instance.fields.get(name)
    if (written is not None and surely(written) is written) or classes.defines(instance.cls, name):
        return True
    return fields.value_of(frame.session, instance, name, below_a_value=frame.is_below_a_value)[1]


def surely_lacks(session: Session, instance: Instance, name: str) -> bool:
    return not session.project.mentioning(STORED + name) and _has_none_of_its_own(session, instance, name)


def lacks_method(session: Session, instance: Instance, name: str) -> bool:
    """In a large project, some file sets an attribute of nearly any name. Only what can be called counts here."""
    if not _has_none_of_its_own(session, instance, name):
        return False
    patched = join(
        patches.of_field(session, instance.cls, name, NOTHING), patches.of_class(session, instance.cls, name)
    )
    return not any(is_callable(each) or type(each) is Unknown for each in options(patched))


def _has_none_of_its_own(session: Session, instance: Instance, name: str) -> bool:
    cls = instance.cls
    if classes.is_open(session, cls) or name in instance.fields or name in (instance.born or ()):
        return False
    if any(classes.defines(cls, each) for each in (name, "__getattr__")):
        return False
    if any(type(each) is External and session.index.member(each.name, name) for each in cls.ancestors):
        return False
    is_own = any(name in each.definition.writers or name in each.definition.annotated for each in classes.lineage(cls))
    return not is_own and (instance.exact or not subclasses.overriding(session, cls, name))
