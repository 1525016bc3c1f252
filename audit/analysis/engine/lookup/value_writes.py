"""The writes that a run for a value is told of. They come from the survey's runs for stores, and lead back to no value.

What a budget has cut is not passed on, but reported at its class. In a large project it would reach most constructors.
"""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import is_hazard, join, join_all, keep
from audit.analysis.domain.placement import arrays_in, leaves
from audit.analysis.domain.values import NOTHING, Class, Device, Function, Instance, Package, Value
from audit.analysis.engine.lookup import container_writes, fields, global_variables, namespaces, patches, writes
from audit.analysis.inference import aliases, classes, cut_objects
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session

_LOST = origins.cut(origins.DISTANT)


def by_methods(session: Session, cls: Class, name: str) -> Value:
    """What the class's own methods store in a field after it is built."""
    methods = fields.later_writers(session, cls, name)
    return (
        session.memo.ask(("value writes", methods, name), NOTHING, _by, session, methods, name) if methods else NOTHING
    )


def _by(session: Session, methods: tuple[Definition, ...], name: str) -> Value:
    return join_all([each for method in methods for each in writes.by_method(session, method, name)])


def to_class(session: Session, cls: Class, name: str, *, keeps_cuts: bool = False) -> Value:
    patched = patches.of_class(session, cls, name)
    if aliases.is_container(classes.member(session, cls, name) or NOTHING):
        patched = join(patched, container_writes.by_other_files(session, cls, name))
    return patched if keeps_cuts else uncut(session, cls, patched)


def uncut(session: Session, cls: Class, written: Value) -> Value:
    if written is NOTHING:
        return NOTHING
    cut_objects.note_field(session, cls, leaves(written))
    return keep(written, lambda each: NOTHING if origins.is_cut(*leaves(each)) else each)


def to_member(survey: Session, holder: Value, name: str, first: Value) -> Value:
    """On the way to a far result, where the survey would know only the first value."""
    if type(holder) is Package:
        module = survey.project.module_at(holder.location)
        return NOTHING if module is None else to_global(survey, module, name)
    cls = holder.cls if type(holder) is Instance else holder
    if type(cls) is not Class:
        return NOTHING
    # A method would have to be bound.
    found = [keep(to_class(survey, cls, name), lambda each: _LOST if type(each) is Function else each)]
    if holder is not cls:
        first = NOTHING if classes.defines(cls, name) else first
        later = join(by_methods(survey, cls, name), patches.of_field(survey, cls, name, first))
        filled = container_writes.to_field(survey, cls, name, first) if aliases.is_container(first) else first
        found += [uncut(survey, cls, later), NOTHING if filled is first else filled]
    return keep(join_all(found), _if_telling)


def to_global(survey: Session, module: Module, name: str) -> Value:
    """The same. What a budget has cut is kept, as a thorough run would keep it."""
    return survey.memo.ask(("value writes", module, name), NOTHING, _to_global, survey, module, name)


def _to_global(survey: Session, module: Module, name: str) -> Value:
    module, name = namespaces.home(survey, module, name)
    if name not in module.bindings and name not in module.writers:
        return NOTHING
    found = [*writes.to_global(survey, module, name, is_mutable=True), *writes.by_own_file(survey, module, name)]
    first = namespaces.evaluate_binding(survey, module, name, Purpose.FAR_RESULT) or NOTHING
    return keep(join_all([first, *found, *global_variables.unspelt_writes(survey, module, name, first)]), _if_telling)


def _if_telling(written: Value) -> Value:
    return written if is_hazard(written) or arrays_in(written) or type(written) is Device else NOTHING
