"""What other code has put on a class, a layer or a library: replaced methods, fields, submodules and hooks."""

from __future__ import annotations

from collections.abc import Container

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import is_hazard, join, join_all, keep, known
from audit.analysis.domain.placement import is_gpu_array
from audit.analysis.domain.values import (
    HOOKS,
    NOTHING,
    UNKNOWN,
    Array,
    Class,
    Device,
    External,
    Function,
    Generic,
    Instance,
    Object,
    Unknown,
    Value,
    Wrapped,
    options,
)
from audit.analysis.domain.wrappers import Property, is_callable, is_function
from audit.analysis.engine.lookup import class_making, submodules, tags, transplanting, visibility, writes
from audit.analysis.inference import classes, usage
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import ClassDefinition, Module
from audit.analysis.state.events import Store
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source.mentions import STORED

_FEW_FILES = 3
_NO_STORES: list[Store] = []


def of_field(session: Session, cls: Class, name: str, own: Value) -> Value:
    """What is written to a field from outside the class. `own` is what the class itself puts there."""
    named, computed = NOTHING, _computed(session, cls)
    if writes.to_attribute(session, name) or writes.to_name_passed(session, name):
        named = session.memo.ask(("field writes", cls, name), NOTHING, _of_field, session, cls, name)
    return join(named, keep(computed, lambda each: each if _is_like(session, each, own) else NOTHING))


def _of_field(session: Session, cls: Class, name: str) -> Value:
    found = []
    for store, writer in (*writes.to_attribute(session, name), *writes.to_name_passed(session, name)):
        for holder in store.holders:
            if type(holder) is Instance and _may_be(holder, cls):
                found.append(store.value)
            elif _is_anything(holder) and (_is_near(writer, cls) or _is_distinctive(session, name)):
                found.append(
                    keep(store.value, lambda each: each if is_hazard(each) or type(each) is Device else NOTHING)
                )
    return _joined(session, found)


def _is_distinctive(session: Session, name: str) -> bool:
    """A name of several words that few files set is taken to mean one thing throughout the project."""
    return "_" in name.strip("_") and len(session.project.mentioning(STORED + name)) <= _FEW_FILES


def _joined(session: Session, found: list[Value]) -> Value:
    return join_all([transplanting.transplanted(session, each) for each in dict.fromkeys(found)]) if found else NOTHING


def _is_like(session: Session, value: Value, own: Value) -> bool:
    """A store under a computed name is taken to replace like by like: an array, a mask, a function or a layer."""
    if type(value) is Array:
        return any(type(each) is Array and (value.dtype != "bool" or each.dtype == "bool") for each in options(own))
    if (is_function(value) or origins.is_cut(value)) and any(map(is_function, options(own))):
        return True
    is_layer = origins.is_cut(value) or (type(value) is Instance and submodules.is_layer(session, value))
    return is_layer and any(submodules.is_layer(session, each) for each in options(own))


def has_computed_writes(session: Session, cls: Class) -> bool:
    """Whether any of its fields may be set by `setattr` or through `__dict__`."""
    return _computed(session, cls) is not NOTHING


def _computed(session: Session, cls: Class) -> Value:
    return session.memo.ask(("computed writes", cls), NOTHING, _find_computed, session, cls)


def _find_computed(session: Session, cls: Class) -> Value:
    lineage = [each.definition for each in classes.lineage(cls)]

    def may_hold(holder: Value, writer: Module) -> bool:
        could_be = type(holder) is Unknown or (holder == Object(MODULE) and classes.is_module(session, cls))
        return is_of(holder, cls) or (could_be and _is_near(writer, cls))

    stores = writes.to_attribute(session, usage.COMPUTED)
    found = [known(store.value) for store, writer in stores if any(may_hold(each, writer) for each in store.holders)]
    # The index does not cover installed files.
    methods = [method for each in lineage if is_installed(each.module.path) for method in each.methods]
    if any(method.spells("setattr") or method.spells("__dict__") for method in methods):
        found.append(UNKNOWN)
    return _joined(session, found)


def by_computed_name(session: Session, module: Module, name: str, own: Value) -> Value:
    """What `setattr` and its like put in a global."""
    found = []
    for store in session.memo.ask(("computed in", module), _NO_STORES, _computed_in, session, module):
        if name in store.names:
            found.append(store.value)
        elif not store.names:
            meant = _meant_for(store.value, name, module.bindings)
            found += [each for each in options(meant) if _is_like(session, each, own)]
    return _joined(session, found)


def through_unknown(session: Session, module: Module, name: str, own: Value) -> Value:
    """A GPU's array, or what replaces a function, that is set on an unknown object which could be the module."""
    is_code, found = any(map(is_function, options(own))), []

    def if_telling(value: Value) -> Value:
        is_telling = is_function(value) or type(value) is Unknown if is_code else is_gpu_array(value)
        return value if is_telling else NOTHING

    for store, writer in (*writes.to_attribute(session, name), *writes.to_name_passed(session, name)):
        stored = keep(store.value, if_telling) if Unknown in map(type, store.holders) else NOTHING
        if stored is not NOTHING and visibility.may_have(session, writer, module, name):
            found.append(stored)
    return _joined(session, found)


def _meant_for(stored: Value, name: str, members: Container[str]) -> Value:
    """Under a name that is not known. Where several functions are named like members, each replaces its namesake."""
    if len({each for option in options(stored) for each in _names_of(option) if each in members}) <= 1:
        return stored
    return keep(stored, lambda each: each if name in _names_of(each) else NOTHING)


def _names_of(value: Value) -> list[str]:
    """Of a function, and of those that it wraps."""
    if type(value) is not Function:
        return _names_of(value.inner) if isinstance(value, Wrapped) else []
    return [value.definition.short_name, *(name for each in value.closure.values() for name in _names_of(each))]


def _computed_in(session: Session, module: Module) -> list[Store]:
    return [store for store, _ in writes.to_attribute(session, usage.COMPUTED) if store.holder is module]


def is_of(holder: Value, cls: Class) -> bool:
    """It may be an instance of the class, or it is the class or one of its bases."""
    if type(holder) is Class:
        return any(each.definition is holder.definition for each in classes.lineage(cls))
    return type(holder) is Instance and _may_be(holder, cls)


def has_computed_globals(session: Session, module: Module) -> bool:
    return any(
        store.holder is module
        or any(map(origins.is_cut, store.holders))
        or (writer is module and type(store.holder) in (Unknown, Generic) and "sys" in module.bindings)
        for store, writer in writes.to_attribute(session, usage.COMPUTED)
    )


def _is_anything(holder: Value) -> bool:
    return type(holder) is Unknown or holder == Object(MODULE)


def _is_near(writer: Module, cls: Class) -> bool:
    return any(writes.is_near(writer.path, each.definition.module) for each in classes.lineage(cls))


def _may_be(holder: Instance, cls: Class) -> bool:
    """Whether one object can be both."""
    own = holder.cls.definition
    if any(each.definition is cls.definition for each in classes.lineage(holder.cls)):
        return True
    return not holder.exact and any(each.definition is own for each in classes.lineage(cls))


def of_class(session: Session, cls: Class, name: str) -> Value:
    """What replaces or adds an attribute of the class: a patch, a decorator, a metaclass or `__init_subclass__`."""
    if not writes.to_attribute(session, name) and not _unspelt(session, cls):
        return NOTHING
    return session.memo.ask(("class writes", cls, name), NOTHING, _of_class, session, cls, name)


def _of_class(session: Session, cls: Class, name: str) -> Value:
    lineage, definer = [each.definition for each in classes.lineage(cls)], classes.definer(cls, name)
    # A patch on a base does not show through an override.
    visible = lineage[: lineage.index(definer.definition) + 1] if definer else lineage
    found = []
    for store in [*(each.store for each in writes.to_attribute(session, name)), *_unspelt(session, cls)]:
        for definition in (each.definition for each in store.holders if type(each) is Class):
            if definition in visible and name in (store.name, *store.names):
                found.append(store.value)
            elif definition in visible and _may_wrap(store, definition, name):
                found.append(_meant_for(store.value, name, definition.bindings))
    for store, writer in writes.to_attribute(session, name) if definer else ():
        if Unknown in map(type, store.holders) and (_is_near(writer, cls) or _is_distinctive(session, name)):
            found += filter(_takes_self, options(store.value))
    return _joined(session, found)


def _takes_self(value: Value) -> bool:
    """Such a function is meant for a class, where it is set on an unknown object."""
    return type(value) is Function and any(each.name == "self" for each in value.definition.node.parameters[:1])


def _may_wrap(store: Store, owner: ClassDefinition, name: str) -> bool:
    """Under a name that is not known, code is taken to replace any method, and a property any property."""
    is_code = is_callable(store.value) or origins.strongest(store.value).source == "value_nesting"
    if store.name or store.names or not is_code:
        return False
    methods = [each for each in owner.methods if each.short_name == name]
    return any(type(store.value) is not Property or each.node.decorators for each in methods)


def _unspelt(session: Session, cls: Class) -> list[Store]:
    """The stores on it or its bases that no index of names leads to: as it is made, or under a computed name."""
    return session.memo.ask(("unspelt", cls), _NO_STORES, _find_unspelt, session, cls)


def _find_unspelt(session: Session, cls: Class) -> list[Store]:
    made = [store for each in classes.lineage(cls) for store in class_making.stores(session.survey, each.definition)]
    later = session.memo.ask(("computed in classes",), _NO_STORES, _computed_in_classes, session)
    return made + [store for store in later if any(type(each) is Class and is_of(each, cls) for each in store.holders)]


def _computed_in_classes(session: Session) -> list[Store]:
    return [store for store, _ in writes.to_attribute(session, usage.COMPUTED) if Class in map(type, store.holders)]


def of_library(session: Session, owner: str, name: str, *, but_for: Module | None = None) -> Value:
    """The project's functions that are put in place of one of a library's module or type."""
    named = *writes.to_import(session, name), *writes.to_attribute(session, name), *writes.to_name_passed(session, name)

    def may_hold(store: Store, writer: Module) -> bool:
        is_open = Unknown in map(type, store.holders) and any(map(is_function, options(store.value)))
        return External(owner) in store.holders or (is_open and visibility.hands_on(writer, owner.rpartition(".")[2]))

    found = [store.value for store, writer in named if writer is not but_for and may_hold(store, writer)]
    return _joined(session, [each for value in found for each in options(value) if is_function(each)])


def of_library_value(session: Session, value: Array | Object, name: str) -> Value:
    """The hazards that are put in an attribute of such an array, or of such an object."""

    def is_alike(holder: Value) -> bool:
        return type(holder) is Array if type(value) is Array else holder == value != Object(MODULE)

    stores = [each.store for each in writes.to_attribute(session, name)]
    found = [each.value for each in stores if any(map(is_alike, each.holders))]
    found += tags.named(session, name) if type(value) is Array else []
    return _joined(session, list(filter(is_hazard, found)))


def later_classes(session: Session, layer: Object) -> list[Class]:
    """Those that are assigned to the `__class__` of such a layer of a library's."""
    found = []
    for store, _ in writes.to_attribute(session, "__class__") if layer.type != MODULE else ():
        for cls in options(transplanting.transplanted(session, store.value)):
            if type(cls) is Class and classes.defines(cls, "forward"):
                bases = {each.name for each in cls.ancestors if type(each) is External}
                found += [cls] if layer.type in bases or (bases == {MODULE} and layer in store.holders) else []
    return found


def hooks(session: Session, layer: Value, caller: Module, kind: str = HOOKS) -> Value:
    """Those that are registered elsewhere with this layer, with one that could be it, or with every layer."""

    def may_hold(holder: Value, writer: Module) -> bool:
        if type(holder) is Instance:
            return type(layer) is Instance and _may_be(holder, layer.cls)
        if type(layer) is Object and not submodules.is_layer(session, layer):
            return (
                type(holder) is Object
                and not submodules.is_layer(session, holder)
                and writes.is_near(writer.path, caller)
            )
        is_alike = type(holder) is type(layer) and getattr(holder, "type", "") == getattr(layer, "type", "")
        return holder == External(MODULE) or (
            (is_alike or _is_anything(holder)) and writes.is_near(writer.path, caller)
        )

    stores = writes.of_hooks(session, kind)
    return _joined(
        session, [store.value for store, writer in stores if any(may_hold(each, writer) for each in store.holders)]
    )
