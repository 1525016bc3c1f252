"""Stands in for a call that a budget keeps from running now: its caller goes on with what it is likely to do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    aged,
    element_of,
    join,
    keep,
    many,
    mapping,
    sequence,
)
from audit.analysis.domain.origins import LATE
from audit.analysis.domain.placement import is_gpu_array, leaves
from audit.analysis.domain.values import (
    FRESH,
    NOTHING,
    UNKNOWN,
    Const,
    Function,
    Host,
    Instance,
    Mapping,
    Seq,
    Value,
    options,
    plain,
)
from audit.analysis.engine.calling import binding, functions, likely_results, unknown_calls, write_back
from audit.analysis.engine.syntax import assignment, expressions
from audit.analysis.inference import aliases, declared_types, parameters
from audit.analysis.state.events import FunctionSummary, LateCallEvent
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree


def leave_out(frame: Frame, function: Function, arguments: Arguments, budget: str) -> Value:
    """A call that is too far from the value to be run."""
    unknown_calls.forget_contents(frame, arguments)
    if not frame.policy.passes_details:
        return functions.declared_result(frame.session, function.definition)
    cut_contents(frame, function, arguments, budget)
    return likely_results.of_distant_call(frame, function, arguments, budget)


def give_up(frame: Frame, function: Function, arguments: Arguments) -> Value:
    """A call that is too far even for the survey."""
    cut_contents(frame, function, arguments, origins.DISTANT)
    declared = functions.declared_result(frame.session, function.definition)
    return declared_types.refine(origins.cut(origins.DISTANT), declared)


def put_off(
    frame: Frame,
    function: Function,
    arguments: Arguments,
    node: tree.Spanned,
    values: tuple[Value, ...],
    nodes: dict[str, tree.Expr],
) -> Value:
    """A late call. What its caller takes it to do is kept with it, to be checked when it is run."""
    result = likely_results.of_late_call(frame.session, function.definition)
    opened, assumed = _leave_open(frame, function, arguments), None if node is frame.discarded else result
    if opened:
        filled = {name: expressions.peek(frame, nodes[name]) for name in sorted(opened) if tree.dotted(nodes[name])}
        values = write_back.between_arguments(frame, function.definition, values, nodes, filled)
    scope = frame.scope
    frame.summary.events.append(
        LateCallEvent(
            node, *frame.when(), nodes, scope.guessing, function, values, scope.default_place, assumed, opened
        )
    )
    return result


def cut_contents(frame: Frame, callee: Function, arguments: Arguments, budget: str) -> None:
    """A call that is never run, or can't see a container, may fill that with anything.

    One that only hands it on is believed if it has no array to put there, or declares that it holds host data.
    """
    session, definition = frame.session, callee.definition

    def fills(name: str) -> bool:
        if aliases.is_seen_to_fill(session, definition, name):
            return True
        declared = parameters.generic(session, callee)[[each.name for each in definition.node.parameters].index(name)]
        is_open = not all(type(each) in (Host, Const) for each in leaves(declared))
        has_array = any(is_gpu_array(each) for value in arguments.values() for each in leaves(value))
        return is_open and has_array and aliases.may_fill(definition, name)

    _cut(frame, callee, arguments, budget, fills)


def _leave_open(frame: Frame, callee: Function, arguments: Arguments) -> frozenset[str]:
    """What a late call is seen to change. Returns the parameters whose containers the caller no longer relies on."""
    for value, argument in arguments.written()[callee.definition.short_name == "__init__" :]:
        if type(argument) is tree.Name and type(value) is Instance and value.age == FRESH:
            # What is stored in an aged object is found on demand.
            assignment.update(frame, argument, aged(value))
        elif type(held := plain(value)) is Instance and (name := tree.dotted(argument)):
            # It may change the fields that have been tested.
            assignment.forget_fields(frame, name, held.cls)
    for name in frame.module.writers.keys() & {*frame.state.narrowed, *frame.variables.tests}:
        assignment.note_global(frame, f"{frame.module.path}::{name}", UNKNOWN)
    changed = callee.closure.keys() & callee.definition.node.global_writes
    lost = {name: join(_filled(callee.closure[name], origins.cut(LATE)), origins.cut(LATE)) for name in sorted(changed)}
    write_back.to_closure(frame, callee, arguments.receiver, lost)
    return _cut(frame, callee, arguments, LATE, partial(aliases.is_seen_to_fill, frame.session, callee.definition))


def _cut(
    frame: Frame, callee: Function, arguments: Arguments, budget: str, fills: Callable[[str], bool]
) -> frozenset[str]:
    lost, opened = origins.cut(budget), set()
    for parameter, value, argument in binding.match(frame, callee, arguments):
        if value and argument and aliases.holds_container(value) and fills(parameter.name):
            write_back.apply(frame, argument, value, _filled(value, lost))
            opened.add(parameter.name)
    return frozenset(opened)


def _filled(value: Value, lost: Value) -> Value:
    """Each container in it, at any depth, may have got anything."""

    def filled(each: Value) -> Value:
        if type(each) is Mapping:
            entries = {key: join(_filled(entry, lost), lost) for key, entry in each.entries.items()}
            return mapping(entries, UNKNOWN, join(_filled(each.rest, lost), lost))
        if type(each) is Seq and each.kind == "tuple" and each.items:
            return sequence(each.kind, [_filled(item, lost) for item in each.items], each.names)
        if type(each) is Seq:
            return many(each.kind, join(_filled(element_of(each), lost), NOTHING if each.kind == "tuple" else lost))
        return each

    return keep(plain(value), filled)


def is_belied(session: Session, call: LateCallEvent, callee: FunctionSummary) -> bool:
    """Whether it gives its caller a hazard that the caller did not reckon with."""
    if call.result is not None and not likely_results.allows(session, call.result, callee.result):
        return True
    passed = zip(call.function.definition.node.parameters, call.values, strict=True)
    return any(
        _is_changed(session, plain(before), plain(callee.outputs[each.name]))
        for each, before in passed
        if each.name in callee.outputs and each.name in call.arguments and each.name not in call.opened
    )


def _is_changed(session: Session, before: Value, after: Value) -> bool:
    if any(type(each) is Instance for each in options(before)):
        return not all(
            likely_results.is_found_on_demand(session, each, each.fields)
            for each in options(after)
            if type(each) is Instance
        )
    return not likely_results.allows(session, before, after) or (
        origins.is_cut(*leaves(after)) and not origins.is_cut(*leaves(before))
    )
