"""What an attribute is when the object may be of any subclass."""

from __future__ import annotations

from functools import partial

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import given
from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import bound, is_hazard, join, join_all, keep, loosen
from audit.analysis.domain.values import NOTHING, Array, Class, Function, Instance, Value, options, plain
from audit.analysis.domain.wrappers import ClassMethod, Property, is_function
from audit.analysis.engine.calling import calls, forks, outlines
from audit.analysis.engine.lookup import fields, instances, patches, submodules
from audit.analysis.inference import classes, subclasses
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree

_NONE: list[Class] = []


def attribute(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value | None:
    session, cls = frame.session, instance.cls
    member = classes.member(session, cls, name)
    others = subclasses.defining(session, cls, name)
    if frame.policy.sees_patches and member is not None:
        others = others + session.memo.ask(("patched subclasses", cls, name), _NONE, _patched, session, cls, name)
    own = [(traced, instance)] if not others or not classes.is_abstract(member) else []
    is_method = member is not None and is_function(member)
    is_cut = subclasses.has_too_many(session, cls)
    if type(member) is Function and len(others) > 1 and not is_cut and (methods := _methods(frame, cls, others, name)):
        return join_all([*(_or_nothing(frame, *each, name, node) for each in own), *methods])
    receivers = [*own, *((Instance(each, False),) * 2 for each in others)]
    if len(receivers) == 1 and not (is_cut and is_method):
        value = _as_bound(frame, *receivers[0], name, node)
    else:
        lookups = [(partial(_or_nothing, frame, *each, name, node), ALWAYS) for each in receivers]
        unseen = [(partial(_unseen_method, frame, member, traced, node), ALWAYS)] if is_cut and is_method else []
        value = forks.fork(frame, [*lookups, *unseen])
    is_seen_built = instance.born is not None and not instance.is_outline and not frame.policy.is_on_route
    if is_method or is_seen_built:
        return value
    asked = cls, name, frame.policy.is_on_route, frame.is_below_a_value
    if (more := session.memo.ask(("field of subclasses", *asked), NOTHING, _of_subclasses, session, *asked)) != NOTHING:
        value = join(plain(value or NOTHING), more)
    return _unseen_data(session, cls, name, plain(value)) if is_cut and value is not None else value


def _methods(frame: Frame, cls: Class, heirs: list[Class], name: str) -> list[Value]:
    """The overrides, if all are plain methods. Reading one of those runs no code, so every reader gets the same."""
    session, manner = frame.session, instances.manner_of(frame)
    return session.memo.repeat(("overrides", cls, name, *manner), _bound_overrides, session, heirs, name, manner)


def _bound_overrides(session: Session, heirs: list[Class], name: str, manner: instances.Manner) -> list[Value]:
    found = [instances.plain_method(session, Instance(each, False), name, manner) for each in heirs]
    return [] if None in found else list(filter(None, found))


def _patched(session: Session, cls: Class, name: str) -> list[Class]:
    """One subclass for each other thing that a patch or a decorator puts in the member's place."""
    firsts = {patches.of_class(session, cls, name): cls, NOTHING: cls}
    for each in subclasses.descendants(session, cls):
        firsts.setdefault(patches.of_class(session, each, name), each)
    return [each for each in firsts.values() if each is not cls and each not in subclasses.defining(session, cls, name)]


def _as_bound(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value | None:
    """A class method is given the object's own class, which matters if that overrides what the method uses."""
    value = instances.own(frame, traced, instance, name, node)
    member = classes.member(frame.session, instance.cls, name)
    if type(member) is not ClassMethod or type(member.inner) is not Function or value is None:
        return value
    heirs = subclasses.affecting(frame.session, instance.cls, member.inner.definition)
    return join_all([value, *(bound(member.inner, each) for each in heirs)]) if heirs else value


def _or_nothing(frame: Frame, traced: Value, instance: Instance, name: str, node: tree.Spanned) -> Value:
    return _as_bound(frame, traced, instance, name, node) or NOTHING


def _of_subclasses(session: Session, cls: Class, name: str, on_route: bool, below_a_value: bool) -> Value:
    """What their instances hold in a field, and the class's own don't."""
    heirs = subclasses.setting(session, cls, name)
    if not heirs:
        return NOTHING

    def held(by: Class) -> Value:
        return plain(
            fields.value_of(session, Instance(by, False), name, on_route=on_route, below_a_value=below_a_value)[0]
            or NOTHING
        )

    own = held(cls)
    return keep(
        join_all([held(each) for each in heirs]), lambda each: NOTHING if _adds_nothing(session, each, own) else each
    )


def _adds_nothing(session: Session, option: Value, own: Value) -> bool:
    return outlines.covers(session, own, option) if type(option) is Array else join(own, option) == own


def _unseen_method(frame: Frame, member: Value | None, receiver: Value, node: tree.Spanned) -> Value:
    """A cut is reported where it is called, and reading a property is the call."""
    unseen = origins.cut("subclass_files")
    return calls.call(frame, unseen, given(receiver), node) if type(member) is Property else unseen


def _unseen_data(session: Session, cls: Class, name: str, value: Value) -> Value:
    """A subclass that was not read may have other flags, other things to call, and an array for a number."""
    is_code = any(
        is_function(each) or type(each) is Class or submodules.is_layer(session, each) for each in options(value)
    )
    if is_code or (not is_hazard(value) and subclasses.may_hide_array(session, cls, name)):
        return join(value, origins.cut("subclass_files"))
    return loosen(value)
