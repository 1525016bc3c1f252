"""What a global can hold: its first value, and whatever any code of the project writes to it."""

from __future__ import annotations

from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import join, join_all, keep, loosen, stored, widen, with_fields
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import (
    ANY_FIELD,
    NOTHING,
    UNKNOWN,
    Const,
    External,
    Function,
    Instance,
    Mapping,
    Package,
    Seq,
    Unknown,
    Value,
    plain,
    string_of,
)
from audit.analysis.engine.calling import abstraction, calls, functions, outlines
from audit.analysis.engine.lookup import (
    callers,
    capture_flags,
    container_writes,
    namespaces,
    patches,
    registries,
    transplanting,
    writes,
)
from audit.analysis.engine.syntax import expressions
from audit.analysis.inference import aliases, parameters, usage
from audit.analysis.program.modules import Module
from audit.analysis.state import configured_guards
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree

_NO_RUNS: tuple[functions.CallContext, ...] = ()
OwnWrites = tuple[Value | None, ...]
"""What each run of a function of its own file leaves in a global. None if that is nothing."""


def at_any_time(session: Session, module: Module, name: str, own: OwnWrites) -> Value | None:
    value, is_variable = namespaces.initial(session, module, name), _is_variable(module, name)
    if is_variable and name in module.writers:
        value = _with_own_writes(session, module, name, value, own)
    elif value is not None and is_variable and not session.policy.trusts_constants:
        value = keep(value, lambda each: widen(each) if type(each) is Const and each.type in ("bool", "int") else each)
    if value is not None and session.policy.trusts_constants and type(value) is not Package:
        written = writes.to_global(session, module, name, is_mutable=is_variable)
        written += [each for each in unspelt_writes(session, module, name, value) if each is not NOTHING]
        if written or (is_variable and _has_unlisted_writes(session, module, name, value)):
            value = loosen(join_all([value, *written]))
        elif is_variable and capture_flags.is_true_while_capturing(session, module, name):
            value = configured_guards.as_guard(session.logic, value, ALWAYS)
        if is_variable and aliases.is_container(value):
            value = container_writes.to_global(session, module, name, value)
        if is_variable and is_installed(module.path):
            value = _with_writes_of_its_package(session, module, name, value)
        if type(value) is Instance:
            value = _after_foreign_calls(session, module, name, value)
    return None if value is None else configured_guards.designate(session, f"{module.name}::{name}", value)


def unspelt_writes(session: Session, module: Module, name: str, value: Value) -> list[Value]:
    """Those that other files make under another name, or under a computed one."""
    filled = container_writes.by_other_files(session, module, name) if aliases.holds_container(value) else NOTHING
    patched = [find(session, module, name, value) for find in (patches.by_computed_name, patches.through_unknown)]
    return [filled, *patched]


def _with_writes_of_its_package(session: Session, module: Module, name: str, value: Value) -> Value:
    """The other files of a package are not run for this, so what they put there is unknown."""
    if type(value) not in (Const, Mapping, Seq, Function, Instance):
        return value
    if not session.project.installed.is_changed_elsewhere(module.package, name):
        return value
    return aliases.opened(value) if aliases.is_container(value) else join(value, UNKNOWN)


def _after_foreign_calls(session: Session, module: Module, name: str, value: Value) -> Value:
    """Those at the top of its own file, as in `loader.fill(options)`. No index says what they store in it."""
    has_changed = usage.is_filled_by(module, name, session.index.words("fills_argument"))
    for call in tree.walk([each for each in module.summary.body if type(each) in (tree.Evaluate, tree.Assign)]):
        if type(call) is tree.Call and name in map(tree.dotted, [*call.arguments, *dict(call.keywords).values()]):
            source = module.bindings.get(tree.root_name(call.callee), [])
            if any(type(each) is tree.Import and not each.level for each in source):
                frame = Frame(session, module, "<module>")
                callee = expressions.evaluate(frame, call.callee)
                has_changed |= type(callee) is External and not calls.is_known(session, callee.name)
                if type(callee) is Function and is_installed(callee.definition.module.path):
                    frame.state.locals[name] = value
                    expressions.evaluate(frame, call)
                    before, value = value, stored(plain(frame.state.locals[name]))
                    has_changed |= value != before
    return with_fields(value, {ANY_FIELD: UNKNOWN}) if has_changed and type(value) is Instance else value


def own_writes(session: Session, module: Module, name: str) -> OwnWrites:
    """It is asked before the global is. A function that sets several would otherwise be in a cycle with each."""
    if name not in module.writers:
        return ()
    contexts = session.memo.ask(("writers", module, name), _NO_RUNS, _runs_of_writers, session, module, name)
    summaries = [functions.summarise(session, each) for each in contexts]
    return tuple([UNKNOWN if each is None else each.effects.get(f"{module.path}::{name}") for each in summaries])


def _runs_of_writers(session: Session, module: Module, name: str) -> tuple[functions.CallContext, ...]:
    contexts = []
    for writer in module.writers[name] if _is_variable(module, name) else ():
        declared, given = parameters.generic(session, Function(writer)), []
        for _, arguments in callers.calls_of(session.survey, writer) if session.policy.trusts_constants else ():
            has_array = any(map(arrays_in, arguments))
            given.append(tuple([_passed(session, *pair, has_array) for pair in zip(arguments, declared, strict=True)]))
        if len(set(given)) > session.limits.argument_options:
            # What it calls may read the global again, so each of its runs would wait on all the others.
            given = [tuple([join_all(column) for column in zip(*given, strict=True)])]
        # The rest of a long function would mostly lead back to this global.
        contexts += [
            functions.CallContext(Function(writer), each, Purpose.GLOBALS, focus=(name,))
            for each in given or [declared]
        ]
    return tuple(dict.fromkeys(contexts))


def _passed(session: Session, argument: Value, declared: Value, is_beside_array: bool) -> Value:
    """A string beside an array may be its key, and a list that is not declared may become an index."""
    if is_beside_array and string_of(argument):
        return argument
    value = transplanting.transplanted(session, argument)
    is_list = type(value) is Seq and value.kind == "list" and type(declared) is Unknown
    return outlines.of(session, value) if is_list else abstraction.least(session, value, declared)


def _with_own_writes(session: Session, module: Module, name: str, initial: Value | None, written: OwnWrites) -> Value:
    values = [] if initial is None else [initial]
    for each in written:
        values.append(each or (values[0] if values else UNKNOWN))
    if session.policy.follows_registrations:
        values += registries.registered(session, module, name)
    return loosen(join_all([stored(each) for each in values]))


def _has_unlisted_writes(session: Session, module: Module, name: str, value: Value) -> bool:
    if loosen(value) == value:
        return False
    # A default that is only declared to a type checker is not what the module's `__getattr__` gives.
    binding = module.bindings.get(name, [])
    if binding and all(type(each) is tree.If for each in binding) and "__getattr__" in module.bindings:
        return True
    if type(value) is Mapping:
        is_nested = any(type(each) is Mapping for each in value.entries.values())
        if writes.escapes(session, module, name, in_part=is_nested):
            return True
    return writes.may_be_set_through_an_alias(session, module, name) or patches.has_computed_globals(session, module)


def _is_variable(module: Module, name: str) -> bool:
    binding = module.bindings.get(name, [])
    if not binding or any(type(statement) not in (tree.Import, tree.Define) for statement in binding):
        return True
    return type(binding[-1]) is tree.Define and any(usage.rebinds(each, name) for each in module.writers.get(name, ()))


def writable(session: Session, module: Module, name: str, sealed: bool) -> Value | None:
    """What a function that changes a global starts with."""
    if not _is_variable(module, name):
        return None
    # There is no value yet while the table's own registrations are being found.
    value = None if sealed else namespaces.global_value(session, module, name)
    return value or widen(namespaces.initial(session, module, name) or UNKNOWN)
