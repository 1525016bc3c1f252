"""A value without its details, but with every hazard in it."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import (
    are_alike,
    deepest,
    element_of,
    flattened,
    is_hazard,
    join_all,
    keep,
    many,
    mapping,
    maybe,
    partial,
    sequence,
    surely,
    values_of,
    widen,
)
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    AGED,
    ANY_FIELD,
    DEVICE,
    DOUBTFUL,
    FRESH,
    HOST,
    NO_FIELDS,
    NONE,
    NOTHING,
    NUMBERS,
    PLACES,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Const,
    Device,
    DType,
    Either,
    Fields,
    Host,
    Instance,
    Mapping,
    Maybe,
    Object,
    Origin,
    Partial,
    Seq,
    Unknown,
    Value,
    const,
    options,
    plain,
)
from audit.analysis.engine.calling import construction
from audit.analysis.engine.lookup import fields
from audit.analysis.inference import declared_types
from audit.analysis.state.session import Session

_DECIDING_KIND = (Device(HOST), const("cpu"), DType("bool"))


def of(session: Session, value: Value) -> Value:
    if type(value := plain(value)) is not Either:
        return _of_option(session, value)
    return join_all(in_order(dict.fromkeys(_of_option(session, each) for each in value.options)))


def in_order(found: Iterable[Value]) -> list[Value]:
    """The order of an argument's options would tell two runs apart."""
    return sorted(found, key=_sort_key)


def _sort_key(value: Value) -> tuple[str, str]:
    if type(value) is Instance:
        return "Instance", value.cls.definition.name
    return type(value).__name__, repr(value) if type(value) in (Array, Host, Const, Object, Unknown) else ""


def of_array(array: Array, place: str) -> Array:
    dtype, rank = "bool" * (array.dtype == "bool"), 0 if array.rank == 0 else None
    return Array(array.library, place, dtype, rank, array.pinned, cut=array.cut)


def _of_option(session: Session, value: Value) -> Value:
    if type(value) is Array:
        return of_array(value, UNPLACED if value.place == DEVICE and value.library == "torch" else value.place)
    if type(value) is Instance:
        return of_instance(session, value)
    if type(value) is Mapping or (type(value) is Seq and value.kind in ("list", "tuple")):
        # Functions that wrap their argument and pass it round a cycle would give it a new outline each time.
        value = flattened(value)
    if type(value) is Seq and value.kind != "sequential" and (value.items or not value.names):
        if value.items and (value.kind == "tuple" or value.names or not are_alike(value.items)):
            return sequence(value.kind, [of(session, item) for item in value.items], value.names)
        return many(value.kind, of(session, element_of(value)))
    if type(value) is Mapping:
        return mapping(
            {key: of(session, each) for key, each in value.entries.items()}, value.key, of(session, value.rest)
        )
    if type(value) is Partial:
        named = {name: of(session, each) for name, each in value.keywords.items()}
        return partial(of(session, value.function), [of(session, each) for each in value.positional], named)
    if type(value) is Unknown and value.hint != "host":
        return origins.strongest(value) if value.origin >= Origin.ARGUMENT else UNKNOWN
    return value if value == NONE else widen(value)


def of_instance(session: Session, instance: Instance) -> Instance:
    """Any instance of its class, with the hazards that running the constructor on unknown arguments doesn't show."""
    if instance.stands_for_subclasses:
        instance = replace(instance, exact=False, stands_for_subclasses=False)
    bare = Instance(instance.cls, instance.exact)
    if not instance.fields and not instance.born:
        return bare
    return session.memo.ask(("outline", instance), bare, _outline, session, instance)


def _outline(session: Session, instance: Instance) -> Instance:
    instance = (
        replace(instance, age=AGED, fields=NO_FIELDS, born=instance.fields) if instance.age == FRESH else instance
    )
    born, later = (_unusual(session, instance.cls, each) for each in (instance.born or NO_FIELDS, instance.fields))
    depth = deepest([*born.values(), *later.values()]) + 1
    return Instance(instance.cls, instance.exact, AGED, later, born or None, depth, bool(born))


def _unusual(session: Session, cls: Class, values: Fields) -> Fields:
    kept = Fields()
    for name, value in sorted(values.items()):
        held = plain(surely(value))
        if name == ANY_FIELD and not is_hazard(held):
            # It says that the flags may have changed.
            kept[name] = UNKNOWN
            continue
        if covers(session, NOTHING, held) or covers(session, declared := fields.declared(session, cls, name), held):
            continue
        usual = declared_types.refine(plain(surely(construction.usual_field(session, cls, name) or UNKNOWN)), declared)
        if any(type(each) in (Instance, Unknown) for each in leaves(usual)):
            # Which objects a field can hold is found from its writes, and a call on an unknown one is reported.
            held = keep(held, lambda each: each if not is_hazard(each) or _is_worth_keeping(session, each) else NOTHING)
        if not covers(session, usual, held):
            is_whole = type(value) is not Maybe and held == plain(value)
            kept[name] = of(session, held) if is_whole else maybe(of(session, held))
    return kept or NO_FIELDS


def _is_worth_keeping(session: Session, value: Value) -> bool:
    if type(value) is not Instance:
        return is_hazard(value) and any(
            type(each) is not Instance or _is_worth_keeping(session, each) for each in leaves(value)
        )
    return holds_unusual_array(session, value)


def holds_unusual_array(session: Session, instance: Instance) -> bool:
    """One that an instance which is built from unknown arguments does not show, at any depth."""
    outline = of_instance(session, instance)
    inside = [
        leaf for each in (*(outline.born or {}).values(), *outline.fields.values()) for leaf in leaves(surely(each))
    ]
    return any(
        type(each) is Array or (type(each) is Instance and holds_unusual_array(session, each)) for each in inside
    )


def decides_kind(value: Value) -> bool:
    """Whether it is no hazard itself, but an array that is made with it is the host's or a mask."""
    return value in _DECIDING_KIND


def covers(session: Session, outline: Value, value: Value) -> bool:
    """Whether whatever `value` could lead to is found from `outline` too."""
    if value is NOTHING:
        return True
    found, known = options(plain(value)), options(plain(outline))
    if all(type(each) is Array and each.place == HOST for each in found):
        return any(type(each) is Array and each.place == HOST for each in known)
    return all(_covers_option(session, known, each) for each in found)


def _covers_option(session: Session, known: tuple[Value, ...], value: Value) -> bool:
    if type(value) is Array:
        return value.place in (HOST, DOUBTFUL) or any(_covers_array(each, value) for each in known)
    if type(value) is Seq:
        return covers(session, join_all([element_of(each) for each in known if type(each) is Seq]), element_of(value))
    if type(value) is Mapping:
        return covers(session, join_all([values_of(each) for each in known if type(each) is Mapping]), values_of(value))
    if type(value) is Instance:
        if not any(_is_kind_of(value, each) for each in known):
            return False
        outline = of_instance(session, value)
        return not outline.born and not outline.fields
    if type(value) is Unknown:
        if origins.is_unchecked(value) and any(each in NUMBERS or _is_uncut_array(each) for each in known):
            return False
        # A declaration that allows nothing unknown is believed.
        others = [each.origin for each in known if type(each) is Unknown]
        return value.origin < Origin.ARGUMENT or (max(others) >= value.origin if others else known != (NOTHING,))
    return not is_hazard(value) or value in known


def _is_uncut_array(value: Value) -> bool:
    return type(value) is Array and value.place != HOST and not value.cut


def _covers_array(outline: Value, array: Array) -> bool:
    if type(outline) is not Array or PLACES.index(outline.place) > max(PLACES.index(array.place), 1):
        return False
    if array.cut and not outline.cut:
        return False
    return (array.dtype != "bool" or outline.dtype == "bool") and (array.rank != 0 or outline.rank == 0)


def _is_kind_of(instance: Instance, outline: Value) -> bool:
    if type(outline) is not Instance:
        return False
    return outline.cls == instance.cls or (not outline.exact and outline.cls in instance.cls.ancestors)
