"""Notes where a class is believed in place of an object that a budget has cut.

Such an object may hold a tensor for a declared number, or a mask for an index. Its class is reported, once. Marking its
fields as cut would report every test of a large model's settings, and split the runs of all that is given the object.
"""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import element_of, values_of
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import UNKNOWN, Class, Instance, Mapping, Seq, Unknown, Value, options, plain
from audit.analysis.inference import classes, declared_types
from audit.analysis.state.events import CutObject
from audit.analysis.state.session import Session


def refine(session: Session, value: Value, declared: Value) -> Value:
    note(session, value, declared)
    return declared_types.refine(value, declared)


def note(session: Session, value: Value, believed: Value) -> None:
    if session.policy.passes_details and believed is not UNKNOWN and Instance in map(type, leaves(believed)):
        for each in _cut_objects(value, believed):
            session.memo.note(each, True)


def note_field(session: Session, cls: Class, dropped: list[Value]) -> None:
    """Of what is stored in one, where a cut is not passed on."""
    if origins.is_unchecked(lost := origins.strongest(*dropped)):
        session.memo.note(CutObject(cls.definition, lost.source), True)


def _cut_objects(value: Value, believed: Value) -> Iterator[CutObject]:
    for found in options(plain(value)):
        if type(found) is Unknown and origins.is_unchecked(found):
            objects = [each for each in leaves(believed) if type(each) is Instance and not classes.is_enum(each.cls)]
            yield from (CutObject(each.cls.definition, found.source) for each in objects)
        for expected in options(plain(believed)) if type(found) in (Seq, Mapping) else ():
            for pair in _parts(found, expected):
                yield from _cut_objects(*pair)


def _parts(value: Value, believed: Value) -> list[tuple[Value, Value]]:
    if type(value) is Mapping and type(believed) is Mapping:
        return [(values_of(value), values_of(believed))]
    if type(value) is not Seq or type(believed) is not Seq:
        return []
    if value.items and believed.items and len(value.items) == len(believed.items):
        return list(zip(value.items, believed.items, strict=True))
    return [(element_of(value), element_of(believed))]
