"""Finds what a function is given anywhere in the project, by running its callers in the survey."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import is_hazard, join_all
from audit.analysis.domain.placement import is_gpu_array, leaves
from audit.analysis.domain.values import (
    GUESSED,
    NOTHING,
    STR,
    UNPLACED,
    Array,
    Class,
    Const,
    Function,
    Instance,
    Object,
    Package,
    Unknown,
    Value,
    options,
    string_of,
)
from audit.analysis.engine.lookup import registries, visibility, writes
from audit.analysis.inference import classes, parameters, subclasses, usage
from audit.analysis.inference.usage import Code
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.events import FunctionSummary
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import CALLED, DECORATOR, STORED

_Invocation = tuple[Function, tuple[Value, ...]]


_NO_CALLS: list[_Invocation] = []


def calls_of(survey: Session, definition: Definition, depth: int = 1) -> list[_Invocation]:
    """What a function is given anywhere in the project, if its parameters don't say. The values are the survey's.

    Where it may have a caller that is out of sight, one of the calls has unknown arguments.
    """
    declared = parameters.generic(survey, Function(definition))
    if runs_as_a_class_is_made(survey, definition):
        return [(Function(definition), (each, *declared[1:])) for each in _classes_given(survey, definition)]
    if not (definition.node.nested or any(map(_is_vague, declared))) or definition.short_name in (
        "forward",
        "__call__",
    ):
        return _NO_CALLS
    return survey.memo.ask(("calls of", definition, depth), _NO_CALLS, _calls_of, survey, definition, depth)


def runs_as_a_class_is_made(survey: Session, definition: Definition) -> bool:
    if definition.short_name not in ("__init__", "__init_subclass__") or definition.owner is None:
        return False
    return definition.short_name != "__init__" or classes.is_metaclass(classes.class_of(survey, definition.owner))


def _classes_given(survey: Session, hook: Definition) -> list[Class]:
    assert hook.owner is not None
    find = subclasses.made_by if hook.short_name == "__init__" else subclasses.descendants
    return find(survey, classes.class_of(survey, hook.owner))


def given_nearby(session: Session, definition: Definition, parameter: tree.Parameter) -> Value:
    """The arrays and library objects that its own file, or one that imports that, is seen to pass for it."""
    survey, position = session.survey, definition.node.parameters.index(parameter)
    calls = survey.memo.ask(("calls nearby", definition), _NO_CALLS, _calls_nearby, survey, definition)
    declared = options(parameters.generic(survey, Function(definition))[position])
    passed = [each for _, values in calls for each in options(values[position]) if each not in declared]
    arrays = [replace(each, place=UNPLACED) for each in passed if is_gpu_array(each)]
    is_open = not any(type(each) is Array and each.place != GUESSED for each in declared)
    return join_all([*arrays, *(each for each in passed if type(each) is Object)]) if is_open else NOTHING


def _calls_nearby(survey: Session, callee: Definition) -> list[_Invocation]:
    name, found = callee.short_name, []
    near = writes.importers(survey, callee.module)
    paths = [path for path, _ in survey.project.mentioning(CALLED + name) if path in near and name != "forward"]
    for module in filter(None, map(survey.project.module, paths)):
        for caller in usage.calling(module, name):
            found += list(_invoked(survey, writes.run_alone(survey, caller, (name,)), callee))
    return found


def _calls_of(survey: Session, definition: Definition, depth: int) -> list[_Invocation]:
    names, limits, bare = called_as(survey, definition), survey.limits, Function(definition)
    is_setter = "setter" in classes.decorator_names(definition.node.decorators)
    kinds, find = ((STORED,), usage.storing) if is_setter else ((CALLED, DECORATOR), usage.calling)
    paths = [path for name in names for kind in kinds for path, _ in survey.project.mentioning(kind + name)]
    paths = [definition.module.path] if definition.is_private and not definition.node.nested else sorted(set(paths))
    if len(paths) > limits.caller_files and definition.owner is None and names == definition.node.name.split(".")[:1]:
        paths = visibility.able_to_call(survey, definition.module, names[0], paths)
    if budget := "caller_files" if len(paths) > limits.caller_files else "caller_depth" * (depth > limits.caller_depth):
        return [_given_anything(survey, definition, origins.cut(budget))]
    modules = filter(None, map(survey.project.module, paths))
    codes = dict.fromkeys(code for module in modules for name in names for code in find(module, name))
    found = [list(_calls_in(survey, caller, definition, depth)) for caller in codes if caller is not definition]
    is_open = not found or not all(found) or any(writes.escapes(survey, definition.module, name) for name in names)
    unseen = [(bare, parameters.generic(survey, bare))] if is_open or _is_registered(survey, definition) else []
    calls = list(dict.fromkeys([*(each for some in found for each in some), *unseen]))
    return _with_own_calls(survey, definition, calls) if definition in codes else calls


def _with_own_calls(survey: Session, definition: Definition, first: list[_Invocation]) -> list[_Invocation]:
    """A function that calls itself is run again, until no parameter gets a new hazard, module or string."""
    words, calls, pending = tuple(called_as(survey, definition)), first, first
    while pending:
        given, runs = _given(calls), [writes.run_for(survey, *each, words) for each in pending]
        made = [each for run in runs for each in _invoked(survey, run, definition)]
        if pending is not first:
            made = [(function, tuple(_with_any_new_string(values, given))) for function, values in made]
        calls = list(dict.fromkeys([*calls, *made]))
        pending = [each for each in dict.fromkeys(made) if not _given([each]) <= given]
    return calls


def _with_any_new_string(values: tuple[Value, ...], given: set[tuple[int, object]]) -> Iterator[Value]:
    """Each round could build a longer one."""
    for position, value in enumerate(values):
        yield STR if string_of(value) is not None and (position, value) not in given else value


def _given(calls: list[_Invocation]) -> set[tuple[int, object]]:
    """Without what closures and objects hold, which could grow for ever."""
    return {
        (position, _identity(leaf))
        for _, values in calls
        for position, value in enumerate(values)
        for leaf in leaves(value)
        if is_hazard(leaf) or type(leaf) is Package or value == STR or string_of(value) is not None
    }


def _identity(value: Value) -> object:
    match value:
        case (
            Function(definition=definition) | Class(definition=definition) | Instance(cls=Class(definition=definition))
        ):
            return type(value), definition
    return value if type(value) in (Array, Package, Const) else type(value)


def _given_anything(survey: Session, definition: Definition, lost: Unknown) -> _Invocation:
    declared = parameters.generic(survey, Function(definition))
    return Function(definition), tuple(origins.for_unknown(each, lost) for each in declared)


def _is_registered(survey: Session, definition: Definition) -> bool:
    """Whether a decorator may hand it, or its class, to callers that don't name it."""
    owner = definition.owner if definition.short_name == "__init__" else None
    decorators = set(classes.decorator_names((owner or definition).node.decorators)) - {"classmethod", "staticmethod"}
    return (definition.node.nested and not _is_decorator(survey, definition)) or bool(decorators)


def _is_decorator(survey: Session, nested: Definition) -> bool:
    """Whether its enclosure returns it, and is used as `@enclosure(...)`."""
    outer = nested.node.name.rpartition(".")[0]
    if not survey.project.mentioning(DECORATOR + outer.rpartition(".")[2]):
        return False
    bodies = [each.body for each in nested.module.spelling(nested.short_name) if each.node.name == outer]
    uses = [each for each in tree.walk(bodies) if type(each) is tree.Name and each.id == nested.short_name]
    returned = [each.value for each in tree.walk(bodies) if type(each) is tree.Return]
    return bool(uses) and all(each in returned for each in uses)


def called_as(survey: Session, definition: Definition) -> list[str]:
    owner = definition.owner
    if definition.short_name == "__init__" and owner is not None:
        heirs = subclasses.descendants(survey, classes.class_of(survey, owner))
        return [owner.short_name, *(each.definition.short_name for each in heirs)]
    # A nested function is called by its enclosure, or by whoever that hands it to.
    if not definition.node.nested:
        return [definition.short_name]
    names = definition.node.name.split(".")[-2:]
    return names[:1] if _is_decorator(survey, definition) else names


def _calls_in(survey: Session, caller: Code, callee: Definition, depth: int) -> Iterator[_Invocation]:
    words = tuple(called_as(survey, callee))
    if isinstance(caller, Module):
        yield from _invoked(survey, registries.run_module(survey, caller, Purpose.STORES, words), callee)
        return
    passed = calls_of(survey, caller, depth + 1) if _passes_on(survey, caller, callee) else []
    for invocation in passed or [(Function(caller), parameters.generic(survey, Function(caller)))]:
        found = list(_invoked(survey, writes.run_for(survey, *invocation, words), callee))
        yield from found
        if not found and origins.is_cut(*invocation[1]):
            # The receiver may be what was cut.
            yield _given_anything(survey, callee, origins.strongest(*invocation[1]))


def _passes_on(survey: Session, caller: Definition, callee: Definition) -> bool:
    """Whether it hands a parameter of which nothing is known, or its items, straight to the callee."""
    pairs = zip(caller.node.parameters, parameters.generic(survey, Function(caller)), strict=True)
    vague = {parameter.name for parameter, declared in pairs if type(declared) is Unknown}
    for loop in (each for each in (tree.walk(caller.body) if vague else ()) if type(each) is tree.Loop):
        if loop.target is not None and any(getattr(each, "id", "") in vague for each in tree.walk(loop.source)):
            vague.update(tree.bound_names(loop.target))
    calls = [call for name in called_as(survey, callee) for call in usage.calls_to(caller.body, name)] if vague else []
    written = [
        each
        for call in calls
        for each in (*call.arguments, *dict(call.keywords).values(), getattr(call.callee, "value", None))
    ]
    return any(tree.dotted(each) in vague for each in written)


def _invoked(survey: Session, summary: FunctionSummary | None, callee: Definition) -> Iterator[_Invocation]:
    for called, values in summary.invocations if summary else ():
        if called.definition is callee:
            yield called, values
        elif _overrides(survey, callee, called.definition):
            # The survey follows no override, so it saw only the call of the base class's method.
            declared = parameters.generic(survey, Function(callee))
            yield Function(callee), (declared[0], *values[1 : len(declared)], *declared[len(values) :])
        elif callee.short_name == "__init__" == called.definition.short_name and _builds(values, callee):
            inner = writes.run_for(survey, called, values, ("__init__",))
            yield from _invoked(survey, inner, callee)


def _overrides(survey: Session, method: Definition, base: Definition) -> bool:
    if method.short_name != base.short_name or method.short_name in classes.CONSTRUCTORS or method.owner is None:
        return False
    pairs = list(zip(method.node.parameters, base.node.parameters, strict=False))
    if not pairs or any(own.kind != inherited.kind for own, inherited in pairs):
        return False
    return base.owner in [each.definition for each in classes.lineage(classes.class_of(survey, method.owner))]


def _builds(values: tuple[Value, ...], constructor: Definition) -> bool:
    built = values[0] if values else None
    return type(built) is Instance and any(each.definition is constructor.owner for each in classes.lineage(built.cls))


def _is_vague(value: Value) -> bool:
    return any(
        type(each) is Unknown or each == Object(MODULE) or getattr(each, "place", "") == GUESSED
        for each in leaves(value)
    )
