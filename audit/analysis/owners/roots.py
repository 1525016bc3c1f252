"""Finds the owners that are not kernels: configured roots, tracked functions and capture regions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import from_outside
from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.values import UNKNOWN, Class, External, Function, Instance, Partial, Value, Wrapped, options
from audit.analysis.domain.wrappers import is_function
from audit.analysis.engine.calling import calls, configured_calls
from audit.analysis.engine.lookup import attributes, default_device, inherited_containers, namespaces, registries
from audit.analysis.engine.syntax import assignment, expressions, iteration
from audit.analysis.inference import classes, parameters
from audit.analysis.owners import assembly, entry_points, survey
from audit.analysis.owners.call_graph import TOTALS, LateCalls
from audit.analysis.owners.reach import Start
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.events import CLOSED, COMPILED, CallEvent, FunctionSummary, Region
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import Owner
from audit.names import matches, names_definition, path_matches
from audit.settings import Mode, Root
from audit.source import tree


class InheritedMethod(NamedTuple):
    """A method that a root's pattern names on a class that has no `def` of that name."""

    cls: ClassDefinition
    name: str


Target = Definition | ClassDefinition | Module | InheritedMethod


def name_of(target: Target) -> str:
    if isinstance(target, InheritedMethod):
        return f"{target.cls.node.name}.{target.name}"
    return "<module>" if isinstance(target, Module) else target.node.name


def targets(session: Session, module: Module, root: Root) -> list[Target]:
    if root.function is not None:
        found: list[Target] = [each for each in module.functions if configured_calls.covers(root.function, each)]
        found += [module] if configured_calls.covers_module(root.function, module) else []
        return [*found, *_inherited(session, module, root.function)]
    # A context manager can decorate a function too.
    pattern = root.decorator or root.context
    if pattern is None:
        return []
    decorated: list[Definition | ClassDefinition] = [*module.functions, *module.classes]
    found = [
        each
        for each in decorated
        if any(_is_named(session.survey, module, node, pattern) for node in each.node.decorators)
    ]
    return [*found, *(_decorated_by_hand(session.survey, module, pattern) if root.decorator else ())]


def _inherited(session: Session, module: Module, pattern: str) -> Iterator[InheritedMethod]:
    files, _, symbol = pattern.rpartition("::")
    owner, dot, method = symbol.rpartition(".")
    for definition in module.classes if dot and path_matches(files, module.name) else ():
        if not fnmatchcase(definition.node.name, owner):
            continue
        cls = classes.class_of(session, definition)
        yield from (InheritedMethod(definition, name) for name in _assigned_methods(session, cls, method))
        if method in definition.bindings:
            continue
        methods = {each.short_name: each for base in reversed(classes.lineage(cls)) for each in base.definition.methods}
        for name, inherited in methods.items():
            # One that is a root itself is checked for every subclass.
            if fnmatchcase(name, method) and not configured_calls.covers(pattern, inherited):
                yield InheritedMethod(definition, name)
        if method == "forward" and method not in methods and inherited_containers.is_sequential(session, cls):
            yield InheritedMethod(definition, method)


def _assigned_methods(session: Session, cls: Class, pattern: str) -> Iterator[str]:
    """As in `forward = _forward_impl`."""
    blocks = {
        name: block for each in reversed(classes.lineage(cls)) for name, block in each.definition.bindings.items()
    }
    for name, block in blocks.items():
        is_assigned = fnmatchcase(name, pattern) and any(type(each) is not tree.Define for each in block)
        if is_assigned and any(map(is_function, options(classes.member(session, cls, name) or UNKNOWN))):
            yield name


def _decorated_by_hand(session: Session, module: Module, pattern: str) -> Iterator[Target]:
    """As in `Model = compiled(Model)`."""
    last = re.split("[.:]", pattern)[-1]
    imports = [each for each in tree.walk(module.summary.body) if type(each) is tree.Import]
    words = {each.name for each in imports if fnmatchcase(each.member, last)} | {re.sub(r"[*?\[].*", "", last)}
    codes: list[Module | Definition] = [module, *module.spelling(*words)]
    for code in codes:
        for call in tree.walk(module.summary.body if isinstance(code, Module) else code.body):
            if type(call) is not tree.Call or not call.arguments:
                continue
            spelt = tree.sketch(call.callee)
            if any(word in spelt for word in words) and _is_named(session, module, call.callee, pattern):
                yield from _meant(session, code, call.arguments[0])


def _meant(session: Session, code: Module | Definition, node: tree.Expr) -> Iterator[Definition | ClassDefinition]:
    module = code if isinstance(code, Module) else code.module
    spellings = (tree.dotted(node), f"{name_of(code)}.{tree.dotted(node)}")
    defined: list[Definition | ClassDefinition] = [*module.functions, *module.classes]
    if own := [each for each in defined if each.node.name in spellings and getattr(each.node, "kind", "") != "lambda"]:
        yield from own
        return
    frame = Frame(session, module, "<module>")
    if isinstance(code, Definition):
        names = [each.name for each in code.node.parameters]
        frame.state.locals.update(zip(names, parameters.generic(session, Function(code)), strict=True))
    for target, items in _loops(code):
        if tree.dotted(node) in tree.bound_names(target):
            assignment.assign(frame, target, iteration.element(frame, expressions.evaluate(frame, items), node))
    for value in options(expressions.evaluate(frame, node)):
        value = _unwrapped(value.cls if type(value) is Instance else value)
        if type(value) is Function or type(value) is Class:
            yield value.definition


def _loops(code: Module | Definition) -> Iterator[tuple[tree.Expr, tree.Expr]]:
    """The target of each, and what it goes through."""
    for node in tree.walk(code.summary.body if isinstance(code, Module) else code.body):
        if type(node) is tree.Comprehension:
            yield from ((target, items) for target, items, _ in node.clauses)
        elif type(node) is tree.Loop and node.target is not None:
            yield node.target, node.source


def _is_named(session: Session, module: Module, decorator: tree.Expr, pattern: str) -> bool:
    return any(names_definition(pattern, name) for name in _names(session, module, decorator))


def _unwrapped(value: Value) -> Value:
    while isinstance(value, Wrapped) or type(value) is Partial:
        value = value.inner if isinstance(value, Wrapped) else value.function
    return value


def _names(session: Session, module: Module, node: tree.Expr) -> Iterator[str]:
    maker = node.callee if type(node) is tree.Call else node
    for value in options(expressions.evaluate(Frame(session, module, "<module>"), maker)):
        if type(value) is External and value.name == "functools.partial" and type(node) is tree.Call and node.arguments:
            yield from _names(session, module, node.arguments[0])
        value = _unwrapped(value)
        if type(value) is Function or type(value) is Class:
            yield value.definition.name
        elif type(value) is External:
            yield value.name
        elif origins.is_cut(value) and type(maker) is tree.Name:
            home, name = namespaces.home(session, module, maker.id)
            yield f"{home.name}::{name}"


def owner_of(session: Session, mode: Mode, target: Target, *, is_root: bool) -> Owner:
    if isinstance(target, Module):
        name, place, module = f"{target.path}::<module>", target.place(0, 0, "<module>"), target
        summaries = list(filter(None, [registries.run_module(session, target, Purpose.SITES)]))
    elif isinstance(target, ClassDefinition | InheritedMethod):
        definition = target.cls if isinstance(target, InheritedMethod) else target
        name, place, module = f"{definition.module.name}::{name_of(target)}", definition.place, definition.module
        summaries = [_call_member(session, target, each) for each in default_device.under_owner(session, definition)]
    else:
        name, place, module = target.name, target.place, target.module
        function = _with_closure(session, target)
        callee = entry_points.decorated(session, function)
        summaries = [
            entry_points.call_from_outside(session, function, callee, Purpose.SITES, each)
            for each in default_device.under_owner(session, target)
        ]
    assumption = assembly.assumed(session, mode, module)
    starts = [assembly.start_of(session, summary) for summary in summaries]
    return assembly.of_starts(session, name, "root" if is_root else "tracked", place, starts, assumption)


def _call_member(session: Session, target: ClassDefinition | InheritedMethod, default_place: str) -> FunctionSummary:
    definition = target.cls if isinstance(target, InheritedMethod) else target
    frame, node = entry_points.caller_frame(session, definition, Purpose.SITES)
    frame.scoped(default_place=default_place)
    callee: Value = Instance(classes.class_of(session, definition), False)
    if isinstance(target, InheritedMethod):
        callee = attributes.attribute(frame, callee, target.name, node)
    calls.call(frame, callee, from_outside(), node)
    frame.summary.returns = frame.logic.may(frame.state.path)
    return frame.summary


def _with_closure(session: Session, definition: Definition) -> Function:
    if definition.node.nested:
        for name, run in survey.starting_points(session, definition.module, Purpose.VALUE):
            if definition.node.name.startswith(f"{name}."):
                for entry in run():
                    if definition in entry.summary.closures:
                        return entry.summary.closures[definition]
    return Function(definition)


def regions(session: Session, module: Module, region_leads: set[str], mode: Mode) -> Iterator[tuple[Owner, bool]]:
    """Each region of one mode below the starting points, and whether its function was reached by a call."""
    tops = [
        entry.summary
        for name, run in survey.starting_points(session, module, Purpose.REGIONS)
        if name in region_leads
        for entry in run()
    ]
    summaries = entry_points.reachable(session, *tops)
    called = {callee for summary in summaries for _, callee in entry_points.calls_of(session, summary)}
    # A region is walked once for each way in which its function is called, and is still one owner.
    late_calls: dict[tuple[Module, str], LateCalls] = defaultdict(partial(LateCalls, session, of_region=True))
    for summary in summaries:
        for is_compiled in (False, True) if summary.has_region and not summary.is_caller else ():
            if owner := _region_owner(
                session, summary, mode, is_compiled, late_calls[summary.module, summary.function]
            ):
                yield owner, summary in called


def _mode_of(session: Session, name: str, region: Region) -> Mode:
    roots = session.settings.roots
    if region.root >= 0:
        return roots[region.root].mode
    return next((root.mode for root in roots if root.region and matches(root.region, name)), Mode())


def _region_owner(
    session: Session, summary: FunctionSummary, mode: Mode, is_compiled: bool, late_calls: LateCalls
) -> Owner | None:
    logic, name = session.logic, f"{summary.module.name}::{summary.function}"
    events = [
        event
        for event in summary.events
        if event.region is not None and event.region is not CLOSED
        if (event.region.root == COMPILED) == is_compiled and _mode_of(session, name, event.region) == mode
    ]
    if not events or events[0].region is None:
        return None
    assumption = assembly.assumed(session, mode, summary.module)
    always_raises = any(
        type(event) is CallEvent
        and event.callee.returns != NEVER
        and logic.both(event.callee.returns, logic.capturing) == NEVER
        for event in events
        if logic.without(logic.capturing, event.must) == NEVER
    )
    start = Start(summary, events, ALWAYS if always_raises else logic.capturing)
    owner = assembly.of_starts(
        session, name, "region", summary.place(events[0].region), [start], assumption, late_calls
    )
    if not is_compiled:
        return owner
    # The compiler moves host data to the GPU itself.
    breaks = tuple(each for each in owner.reaches if each.site.kind in ("sync", "d2h", "dynamic-shape"))
    unfinished = tuple(each for each in owner.limits if each.budget in TOTALS)
    return replace(owner, kind="compiled", captured=False, reaches=breaks, unresolved=(), limits=unfinished)
