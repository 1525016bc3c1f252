"""The writes that a run for a value is told of. They come from the survey's runs for stores, and lead back to no value.

What a budget has cut is not passed on, but reported at its class. In a large project it would reach most constructors.
"""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import is_hazard, join, join_all, keep
from audit.analysis.domain.placement import arrays_in, leaves
from audit.analysis.domain.values import NOTHING, Class, Device, Function, Instance, Package, Value
from audit.analysis.engine.lookup import fields, namespaces, patches, writes
from audit.analysis.inference import cut_objects
from audit.analysis.program.modules import Module
from audit.analysis.state.session import Session

_LOST = origins.cut(origins.DISTANT)


def to_field(session: Session, cls: Class, name: str) -> Value:
    if not fields.later_writers(session, cls, name) and not writes.to_attribute(session, name):
        return NOTHING
    return session.memo.ask(("value writes", cls, name), NOTHING, _to_field, session, cls, name)


def _to_field(session: Session, cls: Class, name: str) -> Value:
    methods = fields.later_writers(session, cls, name)
    own = [each for method in methods for each in writes.by_method(session, method, name)]
    return uncut(session, cls, join_all([*own, patches.by_name(session, cls, name)]))


def to_class(session: Session, cls: Class, name: str) -> Value:
    return uncut(session, cls, patches.of_class(session, cls, name)) if writes.to_attribute(session, name) else NOTHING


def uncut(session: Session, cls: Class, written: Value) -> Value:
    cut_objects.note_field(session, cls, origins.strongest(*leaves(written)))
    return keep(written, lambda each: NOTHING if origins.is_cut(*leaves(each)) else each)


def to_member(survey: Session, holder: Value, name: str) -> Value:
    """On the way to a far result, where the survey would know only the first value."""
    if type(holder) is Package:
        module = survey.project.module_at(holder.location)
        return NOTHING if module is None else to_global(survey, module, name)
    cls = holder.cls if type(holder) is Instance else holder
    if type(cls) is not Class:
        return NOTHING
    # A method would have to be bound.
    members = keep(to_class(survey, cls, name), lambda each: _LOST if type(each) is Function else each)
    return keep(join(members, NOTHING if holder is cls else to_field(survey, cls, name)), _if_telling)


def to_global(survey: Session, module: Module, name: str) -> Value:
    """The same. What a budget has cut is kept, as a thorough run would keep it."""
    return survey.memo.ask(("value writes", module, name), NOTHING, _to_global, survey, module, name)


def _to_global(survey: Session, module: Module, name: str) -> Value:
    module, name = namespaces.home(survey, module, name)
    if name not in module.bindings and name not in module.writers:
        return NOTHING
    found = [*writes.to_global(survey, module, name, is_mutable=True), *writes.by_own_file(survey, module, name)]
    return keep(join_all(found), _if_telling)


def _if_telling(written: Value) -> Value:
    return written if is_hazard(written) or arrays_in(written) or type(written) is Device else NOTHING
