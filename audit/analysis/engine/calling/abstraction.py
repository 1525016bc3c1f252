"""Decides how much of an argument a callee is told. Each different set of arguments costs another run of it.

Below an owner, a callee may be spared what makes code safe, such as a flag, but never a hazard: an array, or something
that runs code.
"""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import (
    depth_of,
    is_hazard,
    join,
    join_all,
    keep,
    many,
    mapping,
    relabel,
    surely,
    widen,
)
from audit.analysis.domain.placement import arrays_in, is_gpu_array, leaves
from audit.analysis.domain.values import (
    AGED,
    ARRAY_TYPES,
    DEVICE,
    DOUBTFUL,
    FRESH,
    GUESSED,
    HOST,
    NO_FIELDS,
    NONE,
    NOTHING,
    SEALED,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Device,
    Either,
    External,
    Fields,
    Function,
    Gated,
    Host,
    Instance,
    Mapping,
    Object,
    Partial,
    Seq,
    Symbol,
    Unknown,
    Value,
    Wrapped,
    options,
    plain,
    string_of,
)
from audit.analysis.engine.calling import outlines
from audit.analysis.inference import classes, declared_types, subclasses
from audit.analysis.program.modules import Definition
from audit.analysis.state.session import Session
from audit.limits import IN_FORCE

_CALLABLES = (Function, Partial, Class, Wrapped)


def crossing(value: Value, *, keeps_constants: bool) -> Value:
    """A constant goes into a callee only if it is the kind that chooses a branch."""
    if type(value) is Either and not value.conditions:
        return Either(tuple(outlines.in_order(value.options)), (), value.depth)
    if type(value) is not Const or keeps_constants:
        return UNKNOWN if value is NOTHING else value
    return value if value.value in (None, -1, 0, 1) or is_word(value) else widen(value)


def is_word(value: Const) -> bool:
    text = str(value.value)
    is_name = text.isidentifier() or text.startswith("cuda:") or "::" in text or text.replace("-", "").isalpha()
    return value.type == "ellipsis" or (value.type == "str" and is_name)


def trimmed(session: Session, value: Value, declared: Value, *, is_receiver: bool) -> Value:
    """A large object, or a value that could be many things, is different at nearly every call."""
    if type(value) is Symbol and not value.owner:
        return relabel(value, trimmed(session, value.value, declared, is_receiver=is_receiver))
    if type(value) is Instance:
        is_large = len(value.fields) + len(value.born or ()) > session.limits.object_fields
        is_being_built = is_receiver and value.age != AGED
        return outlines.of_instance(session, value) if is_large and not is_being_built else value
    if type(value) is not Either:
        return value
    if len(value.options) > session.limits.argument_options and not value.conditions:
        return broadly(session, value, declared, is_written=False)
    holds_objects = any(type(each) is Instance for each in value.options)
    return keep(value, lambda each: trimmed(session, each, declared, is_receiver=False)) if holds_objects else value


def with_outlined_arrays(session: Session, value: Value, declared: Value) -> Value:
    """The ranks and dtypes with which a shared layer is called would multiply the runs of all its variants."""
    if not any(map(is_gpu_array, options(value))) or (type(value) is Either and value.conditions):
        return value
    return outlines.of(session, _without_overshadowed(value, declared))


def broadly(session: Session, value: Value, declared: Value, *, is_written: bool, is_receiver: bool = False) -> Value:
    """Only what the call itself spells out, what is on the host, and the hazards."""
    if is_written and type(value) is Const and value.type in ("bool", "none"):
        return value
    if type(value) is Symbol:
        return relabel(value, broadly(session, value.value, declared, is_written=False, is_receiver=is_receiver))
    if type(value) is Gated or (type(value) is Either and value.conditions):
        return declared_types.refine(value, declared)
    if is_receiver and type(value) is Instance:
        return value if value.age == FRESH else _inexact(session, outlines.of_instance(session, value))
    # Each target of each call asks this of the same few values.
    return session.memo.ask(("broadly", value, declared), value, _broadly, session, value, declared)


def _inexact(session: Session, instance: Instance) -> Instance:
    """An override that is found from its base class is inexact. Without subclasses, both mean the same."""
    is_same = instance.exact and not subclasses.descendants(session, instance.cls)
    return replace(instance, exact=False) if is_same else instance


def _broadly(session: Session, value: Value, declared: Value) -> Value:
    found = [each for each in options(value) if each != NONE]
    if found and all(type(each) is Array and each.place in (HOST, DOUBTFUL) for each in found):
        return join_all([_coarse(each) for each in options(value)])
    value = keep(_without_overshadowed(value, declared), lambda each: _as_declared(each, declared))
    expected = [each for each in options(declared) if each != NONE and not _says_little(each)]
    if expected and not _has_container(declared) and outlines.covers(session, declared, value):
        return declared
    refined = options(declared_types.refine(outlines.of(session, value), declared))
    return join_all(outlines.in_order(_inexact(session, each) if type(each) is Instance else each for each in refined))


def _as_declared(value: Value, declared: Value) -> Value:
    """A namespace that stands in for a record. As an instance, its outline has only what the class does not declare."""
    expected = [each for each in options(declared) if each != NONE]
    if type(value) is not Mapping or len(expected) != 1 or type(record := expected[0]) is not Instance:
        return value
    born = Fields({name: each for key, each in value.entries.items() if (name := string_of(key))})
    is_plain = classes.is_record(record.cls) and not classes.defines(record.cls, "__getitem__")
    is_whole = is_plain and len(born) == len(value.entries) and not is_hazard(value.rest)
    return replace(record, born=born, depth=value.depth, is_outline=True) if is_whole and born else value


def _without_overshadowed(value: Value, declared: Value) -> Value:
    wants_array = all(type(each) is Array or each == NONE for each in options(declared))
    if any(map(is_gpu_array, options(value))):
        return keep(value, lambda each: NOTHING if _is_overshadowed(each, wants_array) else each)
    array = next(filter(is_gpu_array, options(declared)), None)
    if array is None or _has_container(declared):
        return value
    # What is left of such a mixture after a test of its type. The declared array stands for it.
    return keep(value, lambda each: array if type(each) is Seq and _is_overshadowed(each, wants_array) else each)


def _has_container(declared: Value) -> bool:
    return any(type(each) is Seq or type(each) is Mapping for each in options(declared))


def _is_overshadowed(option: Value, wants_array: bool) -> bool:
    """Whether it adds no site to those of a GPU's array among the other options, or is not meant for this callee."""
    if wants_array and type(option) is Instance:
        return True
    if type(option) is Array:
        return option.place in (GUESSED, DOUBTFUL, HOST) and option.dtype != "bool" and option.rank != 0
    return type(option) is Seq and all(type(leaf) is Array or not is_hazard(leaf) for leaf in leaves(option))


def unpacked(session: Session, pack: Value) -> Value:
    """A wrapper's arguments, as its helpers see them. Told more, they would be run again for each of its callers."""
    found = leaves(pack)
    arrays = [outlines.of(session, each) for each in found if is_gpu_array(each)]
    if not arrays or len(found) <= session.limits.packed_arguments:
        return pack
    rest = NOTHING if len(arrays) == len(found) else origins.cut("packed_arguments")
    item = join_all([*outlines.in_order(set(arrays)), rest])
    return keep(pack, lambda each: _holding(each, item))


def _holding(container: Value, item: Value) -> Value:
    if type(container) is Seq:
        return many(container.kind, item)
    return mapping({}, STR, item) if type(container) is Mapping else container


def least(session: Session, value: Value, declared: Value) -> Value:
    """Its declaration, unless that would hide a hazard."""
    if outlines.decides_kind(value):
        return value
    if outlines.covers(session, declared, value):
        return declared
    return declared_types.refine(outlines.of(session, value), declared)


def for_value(session: Session, value: Value, declared: Value) -> Value:
    """Flags and names still choose what a constructor builds. Numbers don't."""
    if type(value) is Instance:
        return outlines.of_instance(session, value) if value.age == AGED and not _holds_state(value) else value
    if type(value) is Either:
        outline = keep(value, lambda option: for_value(session, option, declared))
        return declared if not value.conditions and set(options(outline)) <= set(options(declared)) else outline
    if type(value) is Host or (type(value) is Const and value.type not in ("bool", "none") and not is_word(value)):
        return declared if type(declared) is Host else widen(value)
    return value


def _holds_state(instance: Instance) -> bool:
    """Of a kernel, or of what is assumed."""
    return any(type(surely(each)) is Symbol for each in (*(instance.born or {}).values(), *instance.fields.values()))


def _says_little(declared: Value) -> bool:
    return type(declared) in (Unknown, Object) or (type(declared) is Array and declared.place == GUESSED)


def for_survey(session: Session, definition: Definition, value: Value, declared: Value, *, is_receiver: bool) -> Value:
    if is_receiver and type(declared) is Instance and type(value) is Instance and definition.node.kind == "method":
        if value.age == SEALED:
            return Instance(declared.cls, False, SEALED)
        is_foreign = value.cls.definition.module is not definition.module
        says_more = (value.age == FRESH and value.exact) or any(
            is_informative(each, UNKNOWN) for each in (value.born or {}).values()
        )
        is_deep = value.age != FRESH and value.depth > session.limits.survey_nesting
        return value if says_more and not is_foreign and not is_deep else declared
    # Functions that wrap their argument and pass it on to each other would never run out of new values.
    if depth_of(value) > session.limits.survey_nesting or not is_informative(value, declared):
        return declared
    is_many = type(value) is Either and len(value.options) > session.limits.argument_options and not value.conditions
    if is_many and not all(type(each) is Array or each == NONE for each in options(value)):
        return declared
    return keep(declared_types.refine(value, declared), _coarse)


def _coarse(value: Value) -> Value:
    if type(value) is Array:
        return outlines.of_array(value, value.place)
    if type(value) is Mapping:
        entries = {key: _coarse_item(each) for key, each in value.entries.items()}
        return mapping(entries, join(value.key, STR), _coarse_item(value.rest))
    if type(value) is Instance and value.age == AGED and value.born is None:
        return Instance(value.cls, False)
    return value if type(value) is Const and value.type in ("bool", "none") else widen(value)


def _coarse_item(item: Value) -> Value:
    is_worth_keeping = len(options(item)) <= IN_FORCE.get().argument_options and is_informative(item, UNKNOWN)
    return keep(item, _coarse) if is_worth_keeping or item is NOTHING else UNKNOWN


def is_informative(value: Value, declared: Value) -> bool:
    """Whether the survey could find more by knowing this argument."""
    if type(value) is Array:
        expected = arrays_in(declared)
        if not expected or expected[0].place == GUESSED:
            return value.place != GUESSED or not expected
        moved = value.place in (DEVICE, HOST) and value.place != expected[0].place
        return moved or bool(value.cut) or value.rank == 0 or (value.dtype == "bool" and expected[0].dtype != "bool")
    if type(value) is Either:
        return bool(value.conditions) or any(is_informative(option, declared) for option in value.options)
    if type(value) is Seq or type(value) is Mapping:
        inner = next((leaf for leaf in leaves(declared) if leaf != NONE), UNKNOWN)
        return any(is_informative(leaf, inner) for leaf in leaves(value))
    if type(value) is Instance:
        known = value.fields if value.age == FRESH else value.born or NO_FIELDS
        return any(type(plain(each)) is not Instance and is_informative(each, UNKNOWN) for each in known.values())
    if type(value) is External:
        return value.name in ARRAY_TYPES and value != declared
    if type(value) is Device:
        return value.place in (DEVICE, HOST)
    is_gpu_object = type(value) is Object and value.type.startswith(("cupy", "torch.cuda", "numba"))
    return type(declared) is Unknown and (isinstance(value, _CALLABLES) or is_gpu_object)
