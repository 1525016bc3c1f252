"""What a call is taken to return when a budget keeps it from running, and whether a value bears that out."""

from __future__ import annotations

import enum
from functools import partial

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    element_of,
    is_hazard,
    join,
    join_all,
    keep,
    many,
    mapping,
    sequence,
    surely,
    values_of,
    widen,
)
from audit.analysis.domain.origins import LATE
from audit.analysis.domain.placement import arrays_in, is_gpu_array, leaves
from audit.analysis.domain.values import (
    DEVICE,
    FLOAT,
    GUESSED,
    HOST,
    INT,
    NONE,
    NOTHING,
    NUMBERS,
    STR,
    UNKNOWN,
    UNPLACED,
    Array,
    Const,
    Device,
    External,
    Function,
    Host,
    Instance,
    Mapping,
    Seq,
    SliceValue,
    Unknown,
    Value,
    options,
    plain,
)
from audit.analysis.domain.wrappers import is_function
from audit.analysis.engine.calling import binding, construction, functions, outlines
from audit.analysis.engine.lookup import fields, transplanting
from audit.analysis.inference import classes, cut_objects, parameters
from audit.analysis.program.modules import Definition
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_installed

_ORDINARY = Array("torch", UNPLACED)
_ON_A_GPU = (DEVICE, UNPLACED)
_SHOWN = (*_ON_A_GPU, HOST)


class Doubt(enum.IntEnum):
    """What a call's arguments may change of the result that the survey sees for unknown ones."""

    NONE = 0
    KIND_OF_ARRAY = 1
    ALL = 2


def of_late_call(session: Session, callee: Definition) -> Value:
    """It is compared with the real one when the call is run."""
    return session.memo.ask(("likely result", callee), UNKNOWN, _likely, session, callee, LATE, Doubt.NONE)


def of_distant_call(frame: Frame, callee: Function, arguments: Arguments, budget: str) -> Value:
    """Of a call that is never run."""
    session, definition = frame.session, callee.definition
    given = binding.as_given(frame, callee, arguments)
    pairs = zip(given, parameters.generic(session, callee), strict=True)
    is_given_code = any(is_function(each) for value in given for each in options(value))
    if is_given_code or has_undeclared_arrays(session, callee, given) or frame.scope.default_place in _ON_A_GPU:
        doubt = Doubt.ALL
    elif callee.closure or any(_may_change_kind(session, *pair) for pair in pairs):
        doubt = Doubt.KIND_OF_ARRAY
    else:
        doubt = Doubt.NONE
    key = "likely result", definition, budget, doubt
    return session.memo.ask(key, UNKNOWN, _likely, session, definition, budget, doubt)


def _may_change_kind(session: Session, given: Value, declared: Value) -> bool:
    """Whether an argument could make a scalar, a mask or a host's array of the result."""
    return not outlines.covers(session, declared, given) or any(map(outlines.decides_kind, options(given)))


def may_be_array(session: Session, callee: Definition) -> bool:
    """Whether its result could be one, or hold one."""
    declared = leaves(functions.declared_result(session, callee))
    return any(type(each) in (Array, Unknown, SliceValue) or each in NUMBERS for each in declared)


def is_number(session: Session, callee: Definition) -> bool:
    """Such functions call few others, so they can be followed to the end. Doubting them all would be noise."""
    declared = leaves(functions.declared_result(session, callee))
    return may_be_array(session, callee) and not any(type(each) in (Array, Unknown) for each in declared)


def is_object(session: Session, callee: Definition) -> bool:
    """Whether it declares that its result is one, or holds one."""
    return Instance in map(type, leaves(functions.declared_result(session, callee)))


def is_call_of_layer(session: Session, callee: Definition) -> bool:
    """Whether calling a layer runs it. Followed however far, these would go round all of a framework's models."""
    if callee.owner is None or callee.short_name not in ("forward", "__call__"):
        return False
    return classes.is_module(session, classes.class_of(session, callee.owner))


def of_unseen_call(frame: Frame, callee: Value) -> Value:
    """On the way to a far result. A thorough run would have read an installed package, and the survey does not."""
    package = callee.name.partition(".")[0] if type(callee) is External else ""
    is_unread = package and frame.session.project.installed.has(package)
    return origins.cut(origins.DISTANT) if is_unread or origins.is_cut(callee) else UNKNOWN


def has_undeclared_arrays(session: Session, callee: Function, values: tuple[Value, ...]) -> bool:
    """A function that was written for numbers gives an array if it is given one, whatever its annotation says."""
    return any(
        not arrays_in(declared) and (origins.is_cut(value) or any(map(is_hazard, arrays_in(value))))
        for value, declared in zip(values, parameters.generic(session, callee), strict=True)
    )


def _likely(session: Session, callee: Definition, budget: str, doubt: Doubt) -> Value:
    """Its annotation, with what the survey saw it return."""
    declared, lost = functions.declared_result(session, callee), origins.cut(budget)
    if budget == LATE:
        return _informed(session, lost, doubt, declared, _result(session.survey, callee, Purpose.SITES))
    # Surveying a package's function would read the package, which is what the budget is to prevent.
    purpose = Purpose.FAR_RESULT if may_be_array(session, callee) else Purpose.SITES
    seen = lost if is_installed(callee.module.path) else _result(session.survey, callee, purpose)
    if is_number(session, callee) and origins.is_cut(*leaves(seen)):
        seen = _result(session, callee, Purpose.VALUE)
    likely = _informed(session, lost, doubt, declared, seen)
    if doubt and origins.is_cut(likely) and is_call_of_layer(session, callee):
        # With an array among its options, it is never taken for the object that other arguments would give.
        return join(likely, origins.as_cut(_ORDINARY, lost))
    return likely


def _result(session: Session, callee: Definition, purpose: Purpose) -> Value:
    summary = functions.summarise_generic(session, Function(callee), purpose)
    return summary.result if summary else UNKNOWN


def _informed(session: Session, lost: Unknown, doubt: Doubt, declared: Value, seen: Value) -> Value:
    inform, found = partial(_informed, session, lost, doubt), options(plain(seen))
    arrays = [each for each in found if type(each) is Array]
    is_seen = arrays and all(each == NONE or (each in arrays and each.place in _SHOWN) for each in found)

    def informed(option: Value) -> Value:
        if type(option) is Seq and option.items:
            items = [inform(item, _item_of(seen, at, len(option.items))) for at, item in enumerate(option.items)]
            return sequence(option.kind, items, option.names)
        if type(option) is Seq:
            return many(option.kind, inform(option.rest, _item_of(seen)))
        if type(option) is Mapping:
            # One entry of a mixture is not taken for an array, so only the cut shows that it may be one.
            rest = keep(inform(option.rest, _item_of(seen)), lambda each: lost if each == UNKNOWN else each)
            return mapping(dict(option.entries), option.key, rest)
        if type(option) is Array and is_seen and lost.source != LATE and not doubt:
            return join_all([*arrays])
        option = origins.as_cut(option, lost)
        if type(option) is Array and all(getattr(each, "place", "") == HOST for each in found):
            return join_all([*found, option if doubt is Doubt.ALL else NOTHING])
        if type(option) is Array:
            return join_all(
                [option, *(each for each in found if is_gpu_array(each) and not outlines.covers(session, option, each))]
            )
        if type(option) is Unknown:
            return keep(_unannotated(lost, found), lambda each: origins.as_cut(each, lost) if doubt else each)
        if type(option) is Instance and lost.source != LATE:
            cut_objects.note(session, lost, option)
            made = [transplanting.transplanted(session, each) for each in found if _has_fields(each)]
            unusual = [each for each in made if type(each) is Instance and outlines.holds_unusual_array(session, each)]
            return join_all([option, *(outlines.of(session, each) for each in unusual)])
        if type(option) is Instance or option in (NONE, STR, NOTHING):
            return option
        return lost if doubt is Doubt.ALL or not allows(session, declared, seen) else option

    # A tensor may stand for a number, or for a list of them.
    is_plain = lost.source != LATE and all(type(each) is Seq or each in (NONE, *NUMBERS) for each in options(declared))
    return join_all([keep(declared, informed), *filter(is_gpu_array, found if is_plain else ())])


def _has_fields(value: Value) -> bool:
    return type(value) is Instance and bool(value.born or value.fields)


def _unannotated(lost: Unknown, seen: tuple[Value, ...]) -> Value:
    if all(type(each) in (Const, Host, Device) for each in seen):
        # The survey follows no override, and one may give None.
        return join_all([*map(widen, seen), NONE])
    is_whole = all(type(each) in (Array, Const, Host) for each in seen)
    arrays = [each for each in seen if type(each) is Array]
    # Beside a GPU's array, a host's tensor still matters as an index.
    kept = [each for each in arrays if each.place != HOST or (each.library == "torch" and lost.source != LATE)]
    return join_all([UNKNOWN if is_whole else lost, *(kept or arrays)])


def _item_of(value: Value, position: int = 0, count: int = 0) -> Value:
    """Of any container among its options. An unknown value stands for its own items."""

    def item(each: Value) -> Value:
        if type(each) is Seq:
            return each.items[position] if each.items and len(each.items) == count else element_of(each)
        return values_of(each) if type(each) is Mapping else each if type(each) is Unknown else NOTHING

    return join_all([item(each) for each in options(plain(value))])


def allows(session: Session, assumed: Value, value: Value) -> bool:
    """Whether code that goes by `assumed` finds, or reports as cut, whatever `value` would lead it to."""
    if origins.is_cut(assumed):
        # A declaration further on may turn the cut into an ordinary array.
        return all(
            outlines.covers(session, join(assumed, _ORDINARY), each) for each in filter(is_gpu_array, leaves(value))
        )
    found = options(plain(value))
    if any(map(is_gpu_array, options(assumed))) and any(map(is_gpu_array, found)):
        # Which option the caller gets is decided by flags that a late call is not told. Its annotation says.
        found = tuple([each for each in found if type(each) is Array])
    return all(_allows_option(session, assumed, each) for each in found)


def _allows_option(session: Session, assumed: Value, value: Value) -> bool:
    if type(value) is Seq or type(value) is Mapping:
        items = value.items if type(value) is Seq and value.items else [_item_of(value)]
        return all(allows(session, _item_of(assumed, at, len(items)), each) for at, each in enumerate(items))
    if type(value) is Instance:
        is_expected = outlines.covers(session, assumed, Instance(value.cls, value.exact)) or any(
            type(each) is Instance and classes.is_protocol(each.cls) for each in options(assumed)
        )
        return is_expected and is_found_on_demand(session, value, {**(value.born or {}), **value.fields})
    if origins.is_cut(value) and not set(NUMBERS).isdisjoint(options(assumed)):
        return False
    if type(value) is Array and not is_gpu_array(value):
        return True
    if type(value) is Array and outlines.covers(session, assumed, replace(value, place=GUESSED)):
        # Below an owner, what looks like an array is taken to be a GPU's.
        return True
    return not is_hazard(value) or outlines.covers(session, assumed, value)


def is_found_on_demand(session: Session, instance: Instance, held: dict[str, Value]) -> bool:
    """A field holds what any code writes to it. That can be just unknown, which hides the read of a scalar."""
    bare = Instance(instance.cls, instance.exact)
    return all(
        allows(session, fields.value_of(session, bare, name, on_route=True)[0] or UNKNOWN, each)
        for name, value in held.items()
        for each in options(plain(surely(value)))
        if is_gpu_array(each) and (getattr(each, "rank", None) == 0 or _starts_as_number(session, instance, name))
    )


def _starts_as_number(session: Session, instance: Instance, name: str) -> bool:
    return widen(plain(construction.usual_field(session, instance.cls, name) or UNKNOWN)) in (INT, FLOAT)
