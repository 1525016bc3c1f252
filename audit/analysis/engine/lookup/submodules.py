"""The layers inside a layer."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import join_all
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    CONTENTS,
    DEVICE,
    NONE,
    NOTHING,
    UNPLACED,
    Array,
    Either,
    Function,
    Instance,
    Mapping,
    Object,
    Partial,
    Seq,
    Unknown,
    Value,
    options,
)
from audit.analysis.domain.wrappers import Composite, Hooked
from audit.analysis.engine.lookup import attributes, fields
from audit.analysis.inference import classes
from audit.analysis.library.index import MODULE
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree

_ANY_LAYER: Value = Object(MODULE)


def is_layer(session: Session, value: Value) -> bool:
    if type(value) is Instance:
        return classes.is_module(session, value.cls)
    return type(value) in (Hooked, Composite) or (type(value) is Object and MODULE in session.index.lineage(value.type))


def children(frame: Frame, layer: Value) -> Value:
    """Any one of those that it holds directly, or in a container."""
    if type(layer) is Either:
        return join_all([children(frame, each) for each in layer.options])
    if type(layer) is Seq or type(layer) is Mapping:
        return join_all([each for each in leaves(layer) if each != NONE])
    if type(layer) is not Instance:
        return NOTHING if type(layer) is Object and layer.type != MODULE else Object(MODULE)
    purpose = Purpose.REGIONS if frame.policy.is_on_route else Purpose.STORES
    return frame.session.memo.ask(("children", layer, purpose), _ANY_LAYER, _children, frame.session, layer, purpose)


def _children(session: Session, layer: Instance, purpose: Purpose) -> Value:
    definition, found = layer.cls.definition, []
    frame = Frame(session, definition.module, definition.node.name, purpose=purpose)
    for name in fields.names(session, layer):
        held = leaves(attributes.attribute(frame, layer, name, tree.Opaque(0, 0, "unknown")))
        found += [each for each in held if name == CONTENTS or is_layer(frame.session, each) or origins.is_cut(each)]
    return join_all(found)


def descendants(frame: Frame, layer: Value) -> Value:
    """Any one of itself and all that is below it."""
    found: dict[Value, Value] = {}
    pending = list(options(layer))
    for each in pending:
        kind = each.cls if type(each) is Instance else each
        if kind not in found and each is not NOTHING:
            found[kind] = each
            pending += options(children(frame, each))
    return join_all(list(found.values()))


def moved_with_its_layer(value: Value) -> Value:
    if type(value) is Array:
        return value if value.place == DEVICE else Array("torch", UNPLACED, value.dtype, value.rank, cut=value.cut)
    return Array("torch", UNPLACED) if type(value) is Unknown else value


def runs_own_code(session: Session, value: Value) -> bool:
    if type(value) is Instance:
        return is_layer(session, value)
    return type(value) in (Function, Partial, Composite, Hooked)
