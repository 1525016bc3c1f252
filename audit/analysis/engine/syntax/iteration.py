"""What iterating over a value gives."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import given
from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import element_of, gated, join_all, keys_of, known
from audit.analysis.domain.values import (
    HOST_OBJECT,
    NAMED_HOST,
    NONE,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Either,
    Gated,
    Host,
    Instance,
    Mapping,
    Object,
    Origin,
    Seq,
    Suspended,
    Symbol,
    Unknown,
    Value,
    has_hint,
    plain,
)
from audit.analysis.engine.calling import functions, methods
from audit.analysis.engine.lookup import attributes, inherited_containers
from audit.analysis.engine.syntax import special_methods
from audit.analysis.inference import classes
from audit.analysis.library import arrays
from audit.analysis.state import symbols
from audit.analysis.state.flow import State
from audit.analysis.state.frame import Frame
from audit.source import tree


def element(frame: Frame, traced: Value, node: tree.Spanned) -> Value:
    """Any one item."""
    value = plain(traced)
    if type(traced) is Gated and traced.path[:1] == ("[]",):
        return gated(element(frame, value, node), traced.path[1:])
    if type(value) is Seq:
        return known(element_of(value))
    if type(value) is Suspended:
        return functions.resume(frame, value, node)
    if type(value) is Array:
        return arrays.element(value)
    if type(value) is Mapping:
        return known(keys_of(value))
    if type(value) is Either:
        return known(join_all([element(frame, option, node) for option in value.options if option != NONE]))
    if type(value) is Instance:
        return _of_instance(frame, value, node)
    if type(value) is Object and frame.session.index.member(value.type, "__iter__"):
        return element(frame, methods.call_method(frame, value, "__iter__", given(), node), node)
    if type(value) is Class and classes.is_enum(value):
        return Instance(value, True)
    if (type(value) is Const or type(value) is Host) and value != NONE:
        return STR if value.type in ("str", "text") else HOST_OBJECT
    if type(value) is Unknown:
        if value.origin is Origin.CUT and value.source != "call_targets":
            # It may be a generator, whose body runs now. That of a call with many targets has been followed.
            frame.limit(node, value.source)
        return NAMED_HOST if has_hint(value, "host") else origins.element(UNKNOWN, value)
    return UNKNOWN


def _of_instance(frame: Frame, value: Instance, node: tree.Spanned) -> Value:
    if (iterator := special_methods.call(frame, value, ("__iter__", "__aiter__"), node)) is not None:
        if type(iterator) is not Instance:
            return element(frame, iterator, node)
        value = iterator
    if (item := special_methods.call(frame, value, ("__next__", "__anext__"), node)) is not None:
        return item
    if classes.defines(value.cls, "__getitem__"):
        return methods.call_method(frame, value, "__getitem__", given(Host("int")), node)
    if (contents := inherited_containers.contents(frame, value, node)) is not None:
        return element(frame, contents, node)
    return known(join_all(items(frame, value) or ()))


def items(frame: Frame, traced: Value) -> tuple[Value, ...] | None:
    """Each item in order, where that is known."""
    value = plain(traced)
    found = value.items if type(value) is Seq and value.kind != "set" else None
    if type(value) is Instance and classes.inherits(value.cls, "NamedTuple"):
        nowhere = tree.Opaque(0, 0, "unknown")
        names = classes.record_fields(frame.session, value.cls)
        found = tuple([attributes.attribute(frame, value, name, nowhere) for name in names])
    if found is None or type(traced) is not Gated or not traced.path:
        return found
    step, rest = traced.path[0], traced.path[1:]
    return tuple([gated(item, rest) if step in ("[]", str(position)) else item for position, item in enumerate(found)])


def enter(frame: Frame, traced: Value) -> State:
    """Go on where there is at least one item, and return the state in which there is none."""
    value = plain(traced)
    if type(traced) is Symbol and symbols.is_testable(frame, traced):
        filled = symbols.atom(frame, traced, symbols.TRUTH)
    else:
        filled = ALWAYS if type(value) is Seq and (value.items or value.filled) else frame.fresh()
    skipped = frame.state.copy()
    skipped.path = frame.logic.without(frame.state.path, filled)
    frame.state.path = frame.logic.both(frame.state.path, filled)
    return skipped
