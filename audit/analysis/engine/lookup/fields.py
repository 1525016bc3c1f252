"""What a field of an instance can hold: what its constructor set, and what any of its methods may have set since."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.domain.lattice import (
    aged,
    is_hazard,
    join,
    join_all,
    keep,
    loosen,
    maybe,
    outdated,
    stored,
    surely,
    widen,
)
from audit.analysis.domain.placement import is_gpu_array, leaves
from audit.analysis.domain.values import (
    AGED,
    ANY_FIELD,
    DEVICE,
    FLOAT,
    FRESH,
    HOST,
    NONE,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Const,
    Device,
    DType,
    Either,
    Function,
    Host,
    Instance,
    Mapping,
    Maybe,
    Object,
    Partial,
    Seq,
    Unknown,
    Value,
    options,
    plain,
)
from audit.analysis.domain.wrappers import is_function
from audit.analysis.engine.calling import construction, outlines
from audit.analysis.engine.lookup import (
    builders,
    container_writes,
    field_writes,
    library_bases,
    patches,
    submodules,
    value_writes,
    writes,
)
from audit.analysis.inference import aliases, classes, cut_objects, declared_types, subclasses, usage
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import Definition
from audit.analysis.state.session import Session
from audit.source.mentions import DECORATOR, STORED


class _Field(NamedTuple):
    writers: tuple[Definition, ...]
    """Other than constructors."""
    constructed: bool
    declared: Value
    stable: bool
    constructors: tuple[Definition, ...] = ()
    is_decorated: bool = False
    """A method that is used as a decorator changes it."""


_UNDESCRIBED = _Field((), False, UNKNOWN, False)


def value_of(
    session: Session, instance: Instance, name: str, *, on_route: bool = False, below_a_value: bool = False
) -> tuple[Value | None, bool, bool]:
    """The value if there is such a field, whether every instance has it, and whether nothing changes it."""
    cls, memo = instance.cls, session.memo
    field = _field(session, cls, name)
    first = None
    if instance.born is not None and name in instance.born:
        first = instance.born[name]
        if instance.is_outline and type(first) is Maybe:
            usual = _usual(session, cls, name, below_a_value)
            first = first if usual is None else join(first.inner, plain(surely(usual)))
    elif (
        instance.age != FRESH
        and (field.constructed or field.writers)
        and (instance.born is None or instance.is_outline or not session.policy.trusts_constants)
    ):
        first = _usual(session, cls, name, below_a_value)
    if first is None and session.policy.trusts_constants and not field.constructors:
        first = library_bases.table(session, cls, name)
    always_set = first is not None and surely(first) is first
    value = None if first is None else outdated(session.logic, stored(aged(surely(first))))
    written = NOTHING
    if field.writers and instance.age == AGED:
        # Writers read other objects' fields, so asking from everywhere would tie the whole project in one knot.
        written = UNKNOWN
        is_registry = field.is_decorated and type(value) in (Mapping, Seq)
        if is_registry and (entries := memo.ask(("entries", cls, name), None, _entries, session, name, field.writers)):
            written = entries
        elif (on_route or is_registry) and not all(
            type(each) in (Instance, Host, Const) and each != FLOAT for each in options(field.declared)
        ):
            # What a callback stores is unknown, and in place of an array it is taken for another.
            writers = tuple([each for each in field.writers if type(value) is not Array or each.node.kind == "method"])
            written = field_writes.by(session, writers, name)
        if any(session.index.is_word("moves_layer", each.short_name) for each in field.writers) and value is not None:
            written = join(written, keep(plain(value), submodules.moved_with_its_layer))
        if written is not NOTHING:
            value = join(plain(value or NOTHING), written)
    if session.policy.trusts_constants and instance.age == AGED:
        own = plain(value or NOTHING)
        if aliases.is_container(own) and (filled := container_writes.to_field(session, cls, name, own)) is not own:
            value = own = loosen(filled)
        if on_route and (given := _as_given(session, instance, name, field, own)) is not own:
            value = own = given
        foreign = patches.of_field(session, cls, name, own)
        if instance.born is None and not instance.exact and (field.constructors or field.declared is not UNKNOWN):
            foreign = join(foreign, builders.arrays_given(session, cls, name, field.declared))
        if own == NONE and any(each.spells("register_buffer") for each in field.constructors):
            foreign = keep(foreign, submodules.moved_with_its_layer)
        if not on_route:
            is_open = UNKNOWN in options(own) and _is_made_out_of_sight(instance, name)
            passed = _given(session, field.constructors, name)[0] if is_open else NOTHING
            later = join_all([foreign, passed, value_writes.by_methods(session, cls, name)])
            foreign = value_writes.uncut(session, cls, later)
        if foreign is not NOTHING and _says_more(session, foreign, declared_types.refine(own, field.declared)):
            value = join(own, foreign)
    if value is None:
        declared_only = field.declared is not UNKNOWN and not classes.defines(cls, name)
        return field.declared if declared_only else UNKNOWN if field.writers else None, False, field.stable
    is_shared = field.stable and session.policy.trusts_constants and _is_shared_table(session, cls, name, value)
    if is_shared or not field.stable or ANY_FIELD in instance.fields or not session.policy.trusts_constants:
        value = loosen(value) if instance.age == AGED else widen(value)
    if type(value) is Either and not value.conditions and _is_in_doubt(value):
        value = keep(
            value, lambda each: replace(each, place=UNPLACED) if getattr(each, "place", "") == DEVICE else each
        )
    # A running total that is declared a number becomes a tensor when one is added to it.
    is_total = field.declared == FLOAT and any(
        getattr(each, "place", "") in (DEVICE, UNPLACED) for each in options(written)
    )
    return value if is_total else cut_objects.refine(session, value, field.declared), always_set, field.stable


def _usual(session: Session, cls: Class, name: str, below_a_value: bool) -> Value | None:
    if not below_a_value or not construction.is_costly(session, cls):
        return construction.generic_fields(session, cls).get(name)
    found = construction.surveyed_field(session, cls, name)
    constructors = _field(session, cls, name).constructors
    if found is None:
        return maybe(UNKNOWN) if constructors else None
    # The survey follows no override, so of a callee that is not spelt out there it may know only some.
    spelt = {word for each in constructors for word in usage.assigned_to(each, name)}
    is_whole = all(_spelling(each) in spelt for each in leaves(found) if _spelling(each))
    return loosen(found) if is_whole else join(found, UNKNOWN)


def _spelling(callee: Value) -> str:
    """The name of a function, or of the class of an object that is known exactly."""
    while type(callee) is Partial:
        callee = callee.function
    if type(callee) is Instance and callee.exact:
        return callee.cls.definition.short_name
    return callee.definition.short_name if type(callee) is Function or type(callee) is Class else ""


def _is_shared_table(session: Session, cls: Class, name: str, value: Value) -> bool:
    """A dictionary of constants that is given another name, through which it may be changed."""
    is_table = type(value) is Mapping and any(type(each) is Const for each in value.entries.values())
    return is_table and session.memo.ask(
        ("shared", cls, name), True, writes.escapes, session, cls.definition.module, name
    )


def _is_in_doubt(value: Either) -> bool:
    """A field that some code sets to a host's array, or to something unknown, is not sure to be on the GPU."""
    return any(type(each) in (Unknown, Object) or getattr(each, "place", "") == HOST for each in value.options)


def _as_given(session: Session, instance: Instance, name: str, field: _Field, own: Value) -> Value:
    """In place of what is unknown of it: what the class's own methods store there of what their callers give them."""
    if not any(type(each) is Unknown or each == Object(MODULE) for each in leaves(own)):
        return own
    is_generic = _is_made_out_of_sight(instance, name)
    # One that another object's constructor built may have been given that one's own unknown argument.
    methods = (*field.writers, *(field.constructors if is_generic or own == UNKNOWN else ()))
    found, is_whole = _given(session, methods, name)
    if not is_hazard(found):
        return join(own, found) if _says_more(session, found, declared_types.refine(own, field.declared)) else own
    is_replaced = is_whole and is_generic and (instance.exact or not subclasses.descendants(session, instance.cls))
    known = keep(own, lambda each: NOTHING if type(each) is Unknown or each == Object(MODULE) else each)
    return join(known if is_replaced else own, found)


def _is_made_out_of_sight(instance: Instance, name: str) -> bool:
    return instance.born is None or (instance.is_outline and name not in instance.born)


def _given(session: Session, methods: tuple[Definition, ...], name: str) -> tuple[Value, bool]:
    """The values, and whether every one of the methods is accounted for."""
    return session.memo.ask(("given", methods, name), (NOTHING, False), _find_given, session, methods, name)


def _find_given(session: Session, methods: tuple[Definition, ...], name: str) -> tuple[Value, bool]:
    if not any(usage.stores_parameter(each, name) for each in methods):
        return NOTHING, False
    found = [writes.by_method(session, each, name) for each in methods]
    return join_all([each for some in found for each in some]), all(found)


def _says_more(session: Session, foreign: Value, own: Value) -> bool:
    """A new hazard, a device, host data where there was none, or something unknown in place of a callee."""
    if foreign is NOTHING:
        return False
    found = options(foreign)
    if any(type(each) is Device or each == DType("bool") for each in found) or (
        is_function(own) and any(type(each) is Unknown for each in found)
    ):
        return True
    held = options(own)
    if any(map(_is_host_array, found)) and (any(map(is_gpu_array, held)) or not any(map(_is_host_array, held))):
        return True
    if any(map(_is_list, found)) and own is not NOTHING and all(each == NONE or type(each) is Unknown for each in held):
        return True
    return is_hazard(foreign) and not outlines.covers(session, own, foreign)


def _is_host_array(value: Value) -> bool:
    return type(value) is Array and value.place == HOST


def _is_list(value: Value) -> bool:
    return type(value) is Seq and value.kind == "list"


def names(session: Session, instance: Instance) -> list[str]:
    """Of the fields that it may have."""
    if instance.age == FRESH:
        return [name for name in instance.fields if name != "__dict__"]
    usual = construction.generic_fields(session, instance.cls) if instance.born is None or instance.is_outline else ()
    later = [name for each in subclasses.possible_owners(session, instance) for name in each.writers]
    return [
        name for name in dict.fromkeys([*usual, *(instance.born or ()), *instance.fields, *later]) if name != "__dict__"
    ]


def is_stable(session: Session, cls: Class, name: str) -> bool:
    return session.policy.trusts_constants and _field(session, cls, name).stable


def declared(session: Session, cls: Class, name: str) -> Value:
    return _field(session, cls, name).declared


def later_writers(session: Session, cls: Class, name: str) -> tuple[Definition, ...]:
    return _field(session, cls, name).writers


def _field(session: Session, cls: Class, name: str) -> _Field:
    return session.memo.ask(("field", cls, name), _UNDESCRIBED, _describe, session, cls, name)


def _describe(session: Session, cls: Class, name: str) -> _Field:
    lineage = [each.definition for each in classes.lineage(cls)]
    writers = [method for definition in lineage for method in definition.writers.get(name, ())]
    # What `__init_subclass__` sets is found as a patch on each subclass.
    writers = [
        method for method in writers if method.short_name != "__init_subclass__" or not classes.defines(cls, name)
    ]
    writers += [each for method in writers for each in _nested_writers(method, name)]
    later = tuple([method for method in writers if method.short_name not in classes.CONSTRUCTORS])
    annotated: Value = UNKNOWN
    declaring = next((definition for definition in lineage if name in definition.annotated), None)
    if declaring is not None and (annotation := declaring.annotated[name].annotation) is not None:
        annotated = declared_types.annotated(session, declaring.module, annotation)
    stable = not later and not (session.policy.trusts_constants and _may_be_set_elsewhere(session, cls, name))
    constructed = session.policy.trusts_constants or len(later) < len(writers) or declaring is not None
    constructors = tuple([each for each in writers if each not in later])
    return _Field(later, constructed, annotated, stable, constructors, _is_decorated(session, later))


def _nested_writers(method: Definition, name: str) -> list[Definition]:
    """A callback may run at any time."""
    inside = method.module.spelling(name) if method.node.shared else ()
    return [
        each for each in inside if each.node.name.startswith(f"{method.node.name}.") and name in each.node.field_writes
    ]


def _is_decorated(session: Session, writers: tuple[Definition, ...]) -> bool:
    return session.policy.follows_registrations and any(
        session.project.mentioning(DECORATOR + method.short_name)
        and not method.node.decorators
        and (method is writer or method.spells(writer.short_name))
        for writer in writers
        for method in (writer.owner.methods if writer.owner else ())
    )


def _entries(session: Session, name: str, writers: tuple[Definition, ...]) -> Value | None:
    """What the callers of its writers put in a registry's table, if each writer has a caller in sight."""
    found = [writes.entered(session, each, name) for each in writers]
    tables = [
        [each for each in options(value) if type(each) in (Mapping, Seq)] or [value]
        for some in found
        for value in some or ()
    ]
    return None if None in found else join_all([each for some in tables for each in some])


def _may_be_set_elsewhere(session: Session, cls: Class, name: str) -> bool:
    is_named = bool(session.project.mentioning(STORED + name))
    return is_named or classes.is_open(session, cls) or patches.has_computed_writes(session, cls)
