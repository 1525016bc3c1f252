"""Runs a function the way an unknown caller would: through its decorators, and with its nested functions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from audit.analysis.domain.arguments import anything, from_outside
from audit.analysis.domain.lattice import join_all
from audit.analysis.domain.values import Class, Function, Value, Wrapped
from audit.analysis.domain.wrappers import KERNEL, Descriptor, Property
from audit.analysis.engine.calling import calls, closures, functions
from audit.analysis.engine.lookup import default_device
from audit.analysis.engine.syntax import statements
from audit.analysis.inference import parameters, subclasses
from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.state import configured_guards
from audit.analysis.state.events import CallEvent, Event, FunctionSummary, LateRegionEvent
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree


class Entry(NamedTuple):
    summary: FunctionSummary
    is_wrapped: bool = False
    """Callers get here only through a decorator's wrapper."""


def caller_frame(
    session: Session, definition: Definition | ClassDefinition, purpose: Purpose
) -> tuple[Frame, tree.Opaque]:
    """A frame that stands for the unknown caller, and the span to which its calls are put down."""
    frame = Frame(session, definition.module, definition.node.name, purpose=purpose)
    frame.symbolic = False
    frame.summary.is_caller = True
    return frame, tree.Opaque(definition.node.start, definition.node.end, definition.short_name)


def decorated(session: Session, function: Function) -> Value:
    definition = function.definition
    value: Value = function
    if definition.node.decorators:
        frame, _ = caller_frame(session, definition, Purpose.VALUE)
        frame.state.locals.update(function.closure)
        frame.class_body = definition.owner if definition.node.kind == "method" else None
        value = closures.decorate(frame, function, definition.node.decorators)
    is_setter = any(tree.dotted(each).endswith(".setter") for each in definition.node.decorators)
    while isinstance(value, Descriptor):
        value = value.setter if is_setter and type(value) is Property and value.setter else value.inner
    return configured_guards.designate(session, definition.name, value)


def call_from_outside(
    session: Session, function: Function, callee: Value, purpose: Purpose, default_place: str = ""
) -> FunctionSummary:
    frame, node = caller_frame(session, function.definition, purpose)
    frame.scoped(default_place=default_place or default_device.on_entry(session, function.definition, purpose))
    hand = from_outside if frame.policy.presumes_gpu and frame.policy.lists_sites else anything
    receiver = parameters.generic(session, function)[: int(function.definition.node.kind == "method")]
    if receiver and type(cls := receiver[0]) is Class and frame.policy.follows_overrides:
        receiver = (join_all([cls, *subclasses.affecting(session, cls, function.definition)]),)
    calls.call(frame, callee, hand(*receiver), node)
    frame.summary.returns = frame.logic.may(frame.state.path)
    return frame.summary


def of_function(session: Session, function: Function, purpose: Purpose) -> Iterator[Entry]:
    definition = function.definition
    callee = decorated(session, function)
    if callee == KERNEL:
        return
    if definition.node.decorators and not definition.node.nested and _may_capture(session, definition):
        yield from _of_decorators(session, function, purpose)
    is_wrapped = False
    if (
        definition.node.decorators
        and callee != function
        and not isinstance(callee, Wrapped)
        and not definition.node.nested
    ):
        outside = call_from_outside(session, function, callee, purpose)
        is_wrapped = any(each.definition is definition for each in reachable(session, outside))
        yield Entry(outside)
    summary = functions.summarise_generic(
        session, function, purpose, default_device.on_entry(session, definition, purpose)
    )
    if summary is not None:
        yield Entry(summary, is_wrapped)
        yield from nested_in(session, summary, purpose)


def _may_capture(session: Session, definition: Definition) -> bool:
    return session.project.is_about_capture(definition.module.path)


def _of_decorators(session: Session, function: Function, purpose: Purpose) -> Iterator[Entry]:
    """A decorator may capture its function as soon as it is applied."""
    definition = function.definition
    frame, _ = caller_frame(session, definition, purpose)
    frame.summary.is_caller = False
    frame.class_body = definition.owner if definition.node.kind == "method" else None
    closures.decorate(frame, function, definition.node.decorators)
    if frame.summary.begins:
        yield Entry(frame.summary)


def nested_in(session: Session, summary: FunctionSummary, purpose: Purpose) -> Iterator[Entry]:
    for function in summary.closures.values():
        yield from of_function(session, function, purpose)


def of_class_body(session: Session, definition: ClassDefinition, purpose: Purpose) -> Iterator[Entry]:
    body = [each for each in definition.node.body if type(each) is not tree.Define and getattr(each, "value", True)]
    if body:
        frame = Frame(session, definition.module, definition.node.name, purpose=purpose)
        frame.class_body = definition
        statements.run(frame, body)
        yield Entry(frame.summary)
        yield from nested_in(session, frame.summary, purpose)


def calls_of(session: Session, summary: FunctionSummary) -> Iterator[tuple[Event, FunctionSummary]]:
    """With those that were put off on the way to a region."""
    for event in summary.events:
        if type(event) is CallEvent:
            yield event, event.callee
        elif type(event) is LateRegionEvent:
            context = functions.CallContext(event.function, event.values, Purpose.REGIONS, 0, event.default_place)
            if (callee := functions.summarise(session, context)) is not None:
                yield event, callee


def reachable(session: Session, *starts: FunctionSummary) -> list[FunctionSummary]:
    """Each outcome below these once, callers before their callees."""
    seen, finished = set(), []
    stack = [(each, False) for each in starts]
    while stack:
        summary, is_done = stack.pop()
        if is_done:
            finished.append(summary)
        elif summary not in seen:
            seen.add(summary)
            stack.append((summary, True))
            stack += [(callee, False) for _, callee in calls_of(session, summary)]
    return finished[::-1]
