"""What a container may hold that is filled under another name: a variable, a parameter or a call's result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from audit.analysis.domain.lattice import is_hazard, join, join_all, loosen, stored
from audit.analysis.domain.values import NOTHING, UNKNOWN, Class, Function, Value
from audit.analysis.engine.calling import functions
from audit.analysis.engine.lookup import field_writes, namespaces, patches, transplanting, value_writes, writes
from audit.analysis.engine.syntax import statements
from audit.analysis.inference import aliases, classes, parameters, usage
from audit.analysis.inference.usage import Code
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import IMPORTED, USED


class _Aliasing(NamedTuple):
    fillers: tuple[Definition, ...] = ()
    """The class's own methods. A constructor is run anyway."""
    getters: tuple[Definition, ...] = ()
    is_given_away: bool = False


def to_field(session: Session, cls: Class, name: str, container: Value) -> Value:
    fillers, getters, is_given_away = session.memo.ask(
        ("aliased", cls, name), _Aliasing(), _aliasing, session, cls, name
    )
    container = join(container, field_writes.by(session, fillers, name)) if fillers else container
    container = through_getters(session, getters, join(container, by_other_files(session, cls, name)))
    return aliases.opened(container) if is_given_away else container


def _aliasing(session: Session, cls: Class, name: str) -> _Aliasing:
    methods = [each for owner in classes.lineage(cls) for each in owner.definition.methods if each.spells(name)]
    methods, field = [each for each in methods if each.short_name not in classes.CONSTRUCTORS], f"self.{name}"
    others = _using(session, cls, name)
    getters = *aliases.handing_out(session, methods, field), *aliases.handing_out(session, others, f".{name}")
    is_given_away = aliases.gives_away(session, methods, field) or aliases.gives_away(session, others, f".{name}")
    return _Aliasing(aliases.changing(session, methods, field), getters, is_given_away)


def to_global(session: Session, module: Module, name: str, container: Value) -> Value:
    """But for what `by_other_files` gives."""
    own = list(usage.spelling(module, name))
    for code in aliases.changing(session, own, name):
        container = loosen(join(container, stored(_left_by(session, code, name) or container)))
    container = through_getters(session, aliases.handing_out(session, own, name), container)
    everywhere = [*own, *_using(session, module, name)]
    is_given_away = (
        any(aliases.gives_away(session, everywhere, each) for each in (name, f".{name}"))
        or aliases.is_default_of_filler(session, module, name)
        or _comes_with_filler(session, module, name)
    )
    return aliases.opened(container) if is_given_away else container


def _left_by(session: Session, code: Code, name: str) -> Value | None:
    if isinstance(code, Module):
        frame = Frame(session, code, "<module>")
        frame.body = code.summary.body
        statements.run(frame, frame.body)
        return frame.state.locals.get(name)
    declared = parameters.generic(session, Function(code))
    summary = functions.summarise(
        session, functions.CallContext(Function(code), declared, Purpose.GLOBALS, watched=(name,))
    )
    return summary.effects.get(f"{code.module.path}::{name}") if summary else UNKNOWN


def _comes_with_filler(session: Session, module: Module, name: str) -> bool:
    """As in `table, register = make_registry()`."""
    bindings = [each for each in module.bindings.get(name, ()) if type(each) is tree.Assign]
    targets = [target for each in bindings if type(each.value) is tree.Call for target in each.targets]
    others = [namespaces.initial(session, module, each) for target in targets for each in tree.bound_names(target)]
    closures = [each for each in others if type(each) is Function]
    return any(aliases.may_fill(each.definition, variable) for each in closures for variable in each.closure)


def by_other_files(session: Session, holder: Class | Module, name: str) -> Value:
    """Or, for a class, by any code that is not its own."""
    filled = session.memo.ask(("filled", holder, name), NOTHING, _by_other_files, session, holder, name)
    return filled if isinstance(holder, Module) else value_writes.uncut(session, holder, filled)


def _by_other_files(session: Session, holder: Class | Module, name: str) -> Value:
    survey = session.survey
    fillers = [each for each in _using(session, holder, name) if aliases.fills_one_named(survey, each, name)]
    stores = [each.store for code in fillers for each in writes.listed(writes.run_alone(survey, code, ()), name)]
    if isinstance(holder, Module):
        found = [each.value for each in stores if each.holder is holder]
    else:
        found = [each.value for each in stores if any(patches.is_of(one, holder) for one in each.holders)]
    return join_all([transplanting.transplanted(session, each) for each in dict.fromkeys(found)])


def _using(session: Session, holder: Class | Module, name: str) -> list[Code]:
    """The code that may name that attribute of it from outside. Its file imports it, a base of it, or their file."""
    paths = set(writes.paths_with(session, USED + name))
    if isinstance(holder, Module):
        paths = {*writes.paths_with(session, IMPORTED + name), *(paths and paths & writes.importers(session, holder))}
    elif paths:
        lineage = [each.definition for each in classes.lineage(holder)]
        seeing = {path for each in lineage for path in writes.paths_with(session, IMPORTED + each.short_name)}
        paths &= seeing.union(*(writes.importers(session, each.module) for each in lineage))
    modules = filter(None, map(session.project.module, sorted(paths)))
    return [code for module in modules for code in usage.spelling(module, name)]


def through_getters(session: Session, getters: Sequence[Definition], container: Value) -> Value:
    """What it holds, once the callers of functions that return it have filled it."""
    filled = [session.memo.ask(("filled result", each), NOTHING, _left_in_result, session, each) for each in getters]
    return aliases.opened(join_all([container, *filled])) if getters else container


def _left_in_result(session: Session, getter: Definition) -> Value:
    runs = [writes.run_alone(session.survey, code, ()) for code in aliases.changing_result(session, getter)]
    found = [each.store.value for run in runs for each in writes.listed(run, f"{getter.short_name}()")]
    return join_all([transplanting.transplanted(session, each) for each in found if is_hazard(each)])
