"""The writes that a run for a value is told of: the arrays, functions and objects that a writer is seen to make.

Told of all that may be written, as a route is, the values of a large project would be one knot. These come from the
survey's runs for stores, which ask nothing of the kind themselves.
"""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import join, join_all, keep
from audit.analysis.domain.placement import is_gpu_array, leaves
from audit.analysis.domain.values import (
    DEVICE,
    HOST,
    NOTHING,
    UNPLACED,
    Array,
    Class,
    Function,
    Instance,
    Package,
    Value,
)
from audit.analysis.engine.lookup import fields, namespaces, patches, writes
from audit.analysis.inference import cut_objects
from audit.analysis.program.modules import Module
from audit.analysis.state.session import Session


def to_field(session: Session, cls: Class, name: str) -> Value:
    if not fields.later_writers(session, cls, name) and not writes.to_attribute(session, name):
        return NOTHING
    return session.memo.ask(("shown writes", cls, name), NOTHING, _to_field, session, cls, name)


def _to_field(session: Session, cls: Class, name: str) -> Value:
    own = [
        each for method in fields.later_writers(session, cls, name) for each in writes.by_method(session, method, name)
    ]
    return _shown(session, cls, join_all([*own, patches.on_its_instances(session, cls, name)]))


def of_arguments(session: Session, cls: Class, passed: Value) -> Value:
    """Of what the callers of a constructor give it for a field, only the GPU's arrays."""
    cut_objects.note_field(session, cls, passed)
    return keep(passed, lambda each: each if is_gpu_array(each) else NOTHING)


def to_class(session: Session, cls: Class, name: str) -> Value:
    return _shown(session, cls, patches.of_class(session, cls, name)) if writes.to_attribute(session, name) else NOTHING


def to_member(survey: Session, holder: Value, name: str) -> Value:
    """On the way to a far result, where the survey would know only the first value."""
    if type(holder) is Instance:
        return join(to_field(survey, holder.cls, name), _with_functions_cut(to_class(survey, holder.cls, name)))
    if type(holder) is Class:
        return _with_functions_cut(to_class(survey, holder, name))
    module = survey.project.module_at(holder.location) if type(holder) is Package else None
    return NOTHING if module is None else to_global(survey, module, name)


def _with_functions_cut(members: Value) -> Value:
    """They are not bound to their holder."""
    return keep(members, lambda each: origins.cut(origins.DISTANT) if type(each) is Function else each)


def to_global(survey: Session, module: Module, name: str) -> Value:
    """On the way to a far result. What a budget cut is kept, as a thorough run would keep it."""
    return survey.memo.ask(("shown writes", module, name), NOTHING, _to_global, survey, module, name)


def _to_global(survey: Session, module: Module, name: str) -> Value:
    module, name = namespaces.home(survey, module, name)
    if name not in module.bindings and name not in module.writers:
        return NOTHING
    found = [*writes.to_global(survey, module, name, is_mutable=True), *writes.by_own_file(survey, module, name)]
    return join_all([each for each in found if origins.is_cut(each) or any(map(_is_shown, leaves(each)))])


def _shown(session: Session, cls: Class, written: Value) -> Value:
    cut_objects.note_field(session, cls, written)
    return keep(written, lambda each: each if _is_shown(each) else NOTHING)


def _is_shown(value: Value) -> bool:
    if type(value) is Array:
        return value.place in (DEVICE, UNPLACED, HOST) and not value.cut
    return type(value) is Function or (type(value) is Instance and value.exact)
