"""Finds what any code of the project writes to a field, a class or a global.

The text index names the files, their syntax names the functions, and the survey runs those to see what is stored in
what. Where that depends on a parameter, the callers are run too. The survey asks none of these questions itself, so
they tie no knots.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import is_hazard
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    BACKWARD_HOOKS,
    HOOKS,
    External,
    Function,
    Object,
    Origin,
    Unknown,
    Value,
    options,
)
from audit.analysis.domain.wrappers import is_function
from audit.analysis.engine.calling import functions
from audit.analysis.engine.lookup import callers, registries, transplanting
from audit.analysis.inference import parameters, usage
from audit.analysis.inference.usage import Code
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.events import CutPatch, FunctionSummary, Store
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree
from audit.source.mentions import ALIAS, CHANGED, HOOK, IMPORTED, PATCHED, STORED


class Write(NamedTuple):
    store: Store
    writer: Module


class _InFile(NamedTuple):
    writes: list[Write]
    cut: list[CutPatch]


_NONE: list[Write] = []
_NOT_IN_FILE = _InFile([], [])
_NO_NAMES: dict[str, list[Write]] = {}


def to_attribute(session: Session, name: str) -> list[Write]:
    """Of any object, from outside its methods. The name may be COMPUTED."""
    if not session.project.mentioning(STORED + name):
        return _NONE
    return session.memo.ask(("attribute writes", name), _NONE, _to_attribute, session, name)


def _to_attribute(session: Session, name: str) -> list[Write]:
    return _in_files(session, paths_with(session, STORED + name), name)


def to_name_passed(session: Session, name: str) -> list[Write]:
    """By a `setattr` that is given the name from elsewhere."""
    return session.memo.ask(("names passed",), _NO_NAMES, _by_name_passed, session).get(name, _NONE)


def _by_name_passed(session: Session) -> dict[str, list[Write]]:
    found: dict[str, list[Write]] = {}
    for write in to_attribute(session, usage.COMPUTED):
        for name in write.store.names:
            found.setdefault(name, []).append(write)
    return found


def to_import(session: Session, name: str) -> list[Write]:
    """To an attribute of something that the writer imports."""
    return _in_files(session, paths_with(session, PATCHED + name), name)


def importers(session: Session, module: Module) -> set[str]:
    """The file, and those that may import it."""
    return {module.path, *paths_with(session, IMPORTED + stem_of(module))}


def of_hooks(session: Session, kind: str) -> list[Write]:
    """`kind` is HOOKS or BACKWARD_HOOKS."""
    return session.memo.ask(("hook writes", kind), _NONE, _in_files, session, tuple(paths_with(session, HOOK)), kind)


def _in_files(session: Session, paths: Sequence[str], name: str) -> list[Write]:
    survey = session.survey
    found = [survey.memo.ask(("writes", path, name), _NOT_IN_FILE, _in_file, survey, path, name) for path in paths]
    for patch in (patch for each in found for patch in each.cut) if session.policy.trusts_constants else ():
        session.memo.note(patch, True)
    return [write for each in found for write in each.writes]


def _in_file(survey: Session, path: str, name: str) -> _InFile:
    module = survey.project.module(path)
    if module is None:
        return _NOT_IN_FILE
    codes = usage.registering_hooks(module) if name in (HOOKS, BACKWARD_HOOKS) else usage.storing(module, name)
    found = [(code, write) for code in codes for write in _of_code(survey, code, name)]
    cut = [CutPatch(code, budget) for code, write in found if (budget := _cut_of_target(code, write.store))]
    return _InFile([write for _, write in found], list(dict.fromkeys(cut)))


def _cut_of_target(code: Code, store: Store) -> str:
    """The budget that hides where a hazard is stored. A value that is cut too counts if a caller hands it in."""
    is_nested = isinstance(code, Definition) and code.node.nested
    if is_nested and not store.name and type(store.holder) is Unknown and origins.is_cut(store.value):
        # Its closure comes from the same callers.
        lost = origins.strongest(store.value)
    else:
        lost = origins.strongest(*store.holders)
    if origins.is_cut(lost) and is_hazard(store.value):
        is_seen = any(is_hazard(each) for each in options(store.value) if type(each) is not Unknown)
        is_handed = isinstance(code, Definition) and usage.sets_for_caller(code, store.name)
        return lost.source if is_seen or is_handed or isinstance(code, Module) else ""
    is_of_library = External in map(type, store.holders) and any(map(is_function, options(store.value)))
    return "strings" if is_of_library and not store.name and not store.names else ""


def to_global(session: Session, module: Module, name: str, *, is_mutable: bool) -> list[Value]:
    """From other files, as `module.name = value` or through an import."""
    spellings = [name, *(alias for _, alias in session.project.mentioning(ALIAS + name))]
    found = [each.store for each in (*to_import(session, name), *to_attribute(session, name))]
    for alias in dict.fromkeys(spellings):
        changers = [*_modules(session, CHANGED + alias), *_modules(session, PATCHED + alias)] if is_mutable else []
        for other in dict.fromkeys(changers):
            found += [
                each.store for code in usage.changing(other, alias) for each in _of_code(session.survey, code, name)
            ]
    return [transplanting.transplanted(session, each.value) for each in dict.fromkeys(found) if each.holder is module]


def by_own_file(survey: Session, module: Module, name: str) -> list[Value]:
    """What its functions leave in a global, when they are given what their callers give them."""
    runs = [
        run_for(survey, *call, (name,))
        for writer in module.writers.get(name, ())
        for call in callers.calls_of(survey, writer)
    ]
    return [each.effects[key] for each in runs if each and (key := f"{module.path}::{name}") in each.effects]


def may_be_set_through_an_alias(session: Session, module: Module, name: str) -> bool:
    """Whether a file that imports the module sets some attribute of that name."""
    return not set(paths_with(session, IMPORTED + stem_of(module))).isdisjoint(paths_with(session, STORED + name))


def escapes(session: Session, module: Module, name: str, *, in_part: bool = False) -> bool:
    """Whether a global, or with `in_part` an item of it, may be passed on or renamed by a file that can see it."""
    if usage.lets_escape(module, name, in_part=in_part):
        return True
    paths = {*paths_with(session, IMPORTED + name), *paths_with(session, IMPORTED + stem_of(module))}
    if len(paths) > session.limits.importing_files:
        return True
    modules = filter(None, map(session.project.module, sorted(paths)))
    return any(usage.lets_escape(each, name, in_part=in_part) for each in modules)


def stem_of(module: Module) -> str:
    return module.name.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def paths_with(session: Session, key: str) -> list[str]:
    return [path for path, _ in session.project.mentioning(key)]


def by_method(session: Session, method: Definition, name: str) -> list[Value]:
    """What a method stores in a field, when it is given what its callers give it."""
    survey = session.survey
    found = _through_callers(survey, method, name) if usage.stores_parameter(method, name) else []
    found = found or _stores(survey, Function(method), parameters.generic(survey, Function(method)), name)
    return [transplanting.transplanted(session, each.store.value) for each in found]


def entered(session: Session, method: Definition, name: str) -> list[Value] | None:
    """What a table holds after a method, or the decorator that it makes, has run for each of its callers.

    None if it stores an argument, and no caller shows what that is.
    """
    survey, prefix = session.survey, f"{method.node.name}."
    nested = [each for each in method.module.spelling(name) if each.node.name.startswith(prefix)]
    setters = [each for each in (method, *nested) if usage.stores_parameter(each, name)]
    found = [_through_callers(survey, each, name) for each in setters]
    if not all(found):
        return None
    values = [transplanting.transplanted(session, each.store.value) for some in found for each in some]
    return values or by_method(session, method, name)


def _of_code(survey: Session, code: Code, name: str) -> list[Write]:
    if isinstance(code, Module):
        return listed(registries.run_module(survey, code, Purpose.STORES, _words(code, name)), name)
    if callers.runs_as_a_class_is_made(survey, code):
        # What it stores on the new class itself is found from that class.
        calls = callers.calls_of(survey, code)
        return [each for call in calls for each in _stores(survey, *call, name) if each.store.holder != call[1][0]]
    # Marking the parameters shows whether a store depends on them.
    marked = tuple(origins.for_unknown(each, origins.HANDED) for each in parameters.generic(survey, Function(code)))
    own = _stores(survey, Function(code), marked, name)
    parts = [part for each in own for part in (each.store.holder, each.store.value) if not isinstance(part, Module)]
    if code.node.nested or any(_is_from_a_parameter(leaf) for part in parts for leaf in leaves(part)):
        return _through_callers(survey, code, name) or own
    return own


def _is_from_a_parameter(value: Value) -> bool:
    return value == Object(MODULE) or (type(value) is Unknown and value.origin >= Origin.ARGUMENT_PART)


def _through_callers(survey: Session, definition: Definition, name: str) -> list[Write]:
    return survey.memo.ask(("through callers", definition, name), _NONE, _run_as_called, survey, definition, name)


def _run_as_called(survey: Session, definition: Definition, name: str) -> list[Write]:
    found = [each for call in callers.calls_of(survey, definition) for each in _stores(survey, *call, name)]
    return list(dict.fromkeys(found))


def _stores(survey: Session, function: Function, values: tuple[Value, ...], name: str) -> list[Write]:
    return listed(run_for(survey, function, values, _words(function.definition.module, name)), name)


def run_for(
    survey: Session, function: Function, values: tuple[Value, ...], words: tuple[str, ...]
) -> FunctionSummary | None:
    """Run what leads to the statements that have one of the words, and only one call deep."""
    depth = max(survey.limits.value_calls - 1, 0)
    return functions.summarise(survey, functions.CallContext(function, values, Purpose.STORES, depth, focus=words))


def run_alone(survey: Session, code: Code, words: tuple[str, ...]) -> FunctionSummary | None:
    """The same, for a file's own code or for a function on unknown arguments."""
    if isinstance(code, Module):
        return registries.run_module(survey, code, Purpose.STORES, words)
    return run_for(survey, Function(code), parameters.generic(survey, Function(code)), words)


def _words(module: Module, name: str) -> tuple[str, ...]:
    if name in (HOOKS, BACKWARD_HOOKS):
        return ("register_",)
    if name == usage.COMPUTED:
        return usage.BY_COMPUTED_NAME
    # A global may have been imported under another name.
    return name, *(each.name for each in module.summary.body if type(each) is tree.Import and each.member == name)


def listed(summary: FunctionSummary | None, name: str) -> list[Write]:
    return [Write(each, summary.module) for each in summary.stores if each.name == name] if summary else []


def _modules(session: Session, key: str) -> list[Module]:
    return list(filter(None, map(session.project.module, paths_with(session, key))))


def nearby(session: Session, module: Module, key: str) -> list[str]:
    """The files with that mention whose setting of a library is taken to hold for this one."""
    paths = paths_with(session, key)
    importing = importers(session, module) if paths else ()
    return [path for path in paths if path in importing or is_near(path, module)]


def is_near(writer: str, module: Module) -> bool:
    """Whether a write to an object of unknown class is taken to be meant for that file's: it is beside it, or above."""
    return module.path.startswith(writer[: writer.rfind("/") + 1]) and not is_installed(module.path)
