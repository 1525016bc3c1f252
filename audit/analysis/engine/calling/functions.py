"""Runs a function on what is known of its arguments, and applies the outcome to its caller."""

from __future__ import annotations

from typing import NamedTuple

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.lattice import (
    bounded,
    deepest,
    element_of,
    join,
    join_all,
    known,
    many,
    widen,
)
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    HOST,
    NONE,
    NOTHING,
    UNKNOWN,
    Array,
    Const,
    Either,
    External,
    Function,
    Instance,
    Seq,
    Suspended,
    Symbol,
    Value,
)
from audit.analysis.engine.calling import (
    binding,
    call_policy,
    configured_calls,
    recursion,
    unrun_calls,
    write_back,
)
from audit.analysis.engine.capture import gate
from audit.analysis.engine.lookup import global_variables
from audit.analysis.engine.syntax import assignment, statements
from audit.analysis.inference import aliases, cut_objects, declared_types, guessing, parameters, slicing
from audit.analysis.program.modules import Definition
from audit.analysis.state.events import (
    CLOSED,
    TOO_DEEP,
    CallEvent,
    FunctionSummary,
    LateCallEvent,
    LateRegionEvent,
    LimitEvent,
)
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree


class CallContext(NamedTuple):
    function: Function
    values: tuple[Value, ...]
    purpose: Purpose
    value_depth: int = 0
    """For a value: how many calls away from it this one is."""
    default_place: str = ""
    """As a `with` block around the call has set it."""
    focus: tuple[str, ...] = ()
    """For stores and globals: only the statements that have one of these words are wanted."""
    watched: tuple[str, ...] = ()
    """For globals: those that it may change without naming them in a store."""
    observers: Value = NOTHING
    """For regions: those that a `with` block around the call has set."""


class Outcome(NamedTuple):
    result: Value
    summary: FunctionSummary | None = None
    """None if the call was not run."""


def summarise(session: Session, context: CallContext) -> FunctionSummary | None:
    """None for a call that is already in progress."""
    improve = recursion.next_assumption if session.policy.settles_loops else None
    return session.memo.ask(context, None, _run, session, context, improve=improve)


def run_afresh(session: Session, context: CallContext) -> FunctionSummary:
    return _run(session, context)


def summarise_generic(
    session: Session, function: Function, purpose: Purpose, default_place: str = ""
) -> FunctionSummary | None:
    return summarise(session, CallContext(function, parameters.generic(session, function), purpose, 0, default_place))


def _run(session: Session, context: CallContext) -> FunctionSummary:
    if session.policy.follows_unknown_calls and session.memo.depth > session.limits.call_depth:
        return _too_deep(session, context.function.definition)
    return session.logic.within_budget(lambda coarse: _execute(session, context, coarse))


def _too_deep(session: Session, definition: Definition) -> FunctionSummary:
    node = definition.node
    summary = FunctionSummary(definition.module, node.name, definition)
    summary.result = origins.cut("call_depth")
    # What it would have stored is missing too, and no value can carry that.
    session.memo.note(TOO_DEEP, True)
    name = tree.Opaque(node.start, node.end, definition.short_name)
    summary.events.append(LimitEvent(name, ALWAYS, NEVER, None, "call_depth"))
    return summary


def _execute(session: Session, context: CallContext, coarse: bool) -> FunctionSummary:
    function, values, purpose, value_depth, default_place, focus, watched, observers = context
    definition = function.definition
    node = definition.node
    frame = Frame(session, definition.module, node.name, definition, purpose)
    frame.coarse, frame.body = coarse, definition.body
    frame.value_depth = value_depth
    if focus:
        frame.body = slicing.around(definition.module, frame.body, focus, with_fillers=purpose is Purpose.GLOBALS)
    if default_place or observers is not NOTHING:
        frame.scoped(default_place=default_place, observers=observers)
    env = frame.state.locals
    env.update(function.closure)
    if node.nested and type(itself := env.get(definition.short_name)) is Function and itself.definition is definition:
        env[definition.short_name] = function
    for name in (*node.global_writes, *watched):
        if name in env:
            env[name] = widen(env[name])
        elif (
            value := global_variables.writable(session, definition.module, name, frame.policy.seals_globals)
        ) is not None:
            env[name] = value
            frame.variables.globals.add(name)
    for parameter, value in zip(node.parameters, values, strict=True):
        env[parameter.name] = widen(value) if parameter.name in node.shared and type(value) is not Instance else value
    if frame.policy.tracks_premises:
        frame.symbolic = _may_hold_reasons(session, definition, (*values, *function.closure.values()))
    if frame.policy.follows_unknown_calls:
        frame.edges = dict.fromkeys(configured_calls.callees(session, definition), False)
    frame.summary.generic = not function.closure and values == parameters.generic(session, function)
    statements.run(frame, frame.body)
    _finish(frame, definition)
    if not frame.policy.presumes_gpu:
        frame.summary.result = guessing.from_type_tests(definition, values, frame.summary.result)
    return frame.summary


def _may_hold_reasons(session: Session, definition: Definition, values: tuple[Value, ...]) -> bool:
    if not values or definition.short_name in session.declaration_names:
        return True
    return any(
        (type(each) is Symbol and each.owner) or (type(each) is Const and " " in str(each.value)) for each in values
    )


def _finish(frame: Frame, definition: Definition) -> None:
    summary, node, logic = frame.summary, definition.node, frame.logic
    if frame.state.path:
        frame.exits.returned.append((NONE, frame.save()))
    states = [state for _, state in frame.exits.returned]
    summary.returns = logic.may(logic.any_of(state.path for state in states))
    regions = [region for state in states if (region := state.region) and logic.both(state.path, region.when)]
    regions = [each for each in regions if not each.resumes]
    summary.region = next((each for each in regions if each is not CLOSED), regions[0] if regions else None)
    for name in sorted(frame.variables.changed - frame.variables.rebound - frame.variables.globals):
        # A generator's caller goes on at each `yield` too.
        seen = [*states, *frame.exits.suspended]
        for outputs, ends in ((summary.outputs, seen), (summary.outputs_on_failure, frame.exits.failed)):
            if finals := [(state.locals[name], state.path) for state in ends if name in state.locals]:
                outputs[name] = frame.choose(finals)
    if node.is_stub:
        summary.returns = ALWAYS
        result = NONE if node.returns is None and not frame.body and not node.decorators else UNKNOWN
    elif node.is_generator:
        result = many("iterator", join_all(frame.exits.yielded))
    else:
        result = known(statements.returned_value(frame))
    # `-> bool` must not turn what can't be resolved into a possible refusal.
    is_declaration = definition.short_name in frame.session.declaration_names
    declared = declared_result(frame.session, definition)
    # On the way to a far number, an object that is cut stays so, for a thorough run to look into.
    is_far_object = frame.policy.follows_results and not frame.value_depth and Instance in map(type, leaves(declared))
    stays_cut = is_far_object and origins.is_cut(*leaves(result))
    summary.result = result if is_declaration or stays_cut else cut_objects.refine(frame.session, result, declared)
    summary.only_queries_capture = frame.counts.capture_queries > 0 and frame.counts.fallible == 0
    configured_calls.call_unused(frame)


def declared_result(session: Session, definition: Definition) -> Value:
    annotation = definition.node.returns
    if annotation is None:
        return UNKNOWN
    return session.memo.ask(
        ("returns", definition), UNKNOWN, declared_types.annotated, session, definition.module, annotation
    )


def invoke(frame: Frame, function: Function, arguments: Arguments, node: tree.Spanned) -> Value:
    definition = function.definition
    # A library's decorator, which is taken to change nothing, may supply arguments.
    if frame.scope.polymorphic and not definition.node.decorators and not binding.fits(definition, arguments):
        return NOTHING
    if call_policy.is_of_huge_class(frame.session, function):
        frame.limit(node, "class_methods")
        return origins.cut("class_methods")
    is_too_far = call_policy.is_out_of_reach(frame) and not call_policy.may_make_object(
        frame, function, arguments, node
    )
    if is_too_far or call_policy.is_distant_delegation(frame, function, arguments):
        return unrun_calls.leave_out(frame, function, arguments, origins.DISTANT)
    result, summary = enter(frame, function, arguments, node)
    if gate.is_gate(frame, function.definition.name):
        # What follows is checked even where the gate would refuse today's kernels.
        gate.after_call(frame, function.definition.name, arguments, node)
    elif summary is not None and not function.definition.node.is_generator:
        leave(frame, summary, node)
    if summary is not None and definition.node.is_generator and frame.policy.passes_details and not frame.wants_sites:
        return suspended(frame, function, arguments, result)
    return result


def suspended(frame: Frame, function: Function, arguments: Arguments, result: Value) -> Value:
    values = tuple(map(bounded, binding.bind(frame, function, arguments, Purpose.MEGAMORPHIC)[0]))
    element = bounded(known(element_of(result))) if type(result) is Seq else UNKNOWN
    return Suspended(element, function, values, deepest([element, function, *values]) + 1)


def resume(frame: Frame, generator: Suspended, node: tree.Spanned) -> Value:
    if frame.wants_sites and frame.state.path:
        call = generator.function, generator.values, frame.scope.default_place
        frame.summary.events.append(LateCallEvent(node, *frame.when(), {}, False, *call))
    return generator.element


def enter(frame: Frame, function: Function, arguments: Arguments, node: tree.Spanned) -> Outcome:
    """Make the call, but for its effect on control flow."""
    definition, own = function.definition, frame.summary
    purpose = call_policy.purpose_of_call(frame, function, arguments)
    if frame.policy.lists_stores and frame.state.path:
        own.invocations.append((function, binding.as_given(frame, function, arguments)))
    if purpose is Purpose.REGIONS and call_policy.may_seek_regions_later(frame, function):
        outlined, _ = binding.bind(frame, function, arguments, Purpose.MEGAMORPHIC)
        own.events.append(LateRegionEvent(node, *frame.when(), function, outlined, frame.scope.default_place))
        purpose = Purpose.VALUE
    if call_policy.is_needless(frame, function, arguments, node, purpose):
        return Outcome(UNKNOWN if node is frame.discarded else declared_result(frame.session, definition))
    value_depth = call_policy.value_depth_of_call(frame, function, arguments) if purpose is Purpose.VALUE else 0
    is_distant = value_depth > frame.session.limits.value_calls
    if purpose is Purpose.FAR_RESULT:
        value_depth = call_policy.far_depth_of_call(frame, function)
        if value_depth > frame.session.limits.value_calls:
            return Outcome(unrun_calls.give_up(frame, function, arguments))
    may_be_left_out = is_distant and not call_policy.may_make_object(frame, function, arguments, node)
    if may_be_left_out and not call_policy.may_run_distant(frame, function, arguments, node):
        return Outcome(unrun_calls.leave_out(frame, function, arguments, origins.DISTANT))
    values, nodes = binding.bind(frame, function, arguments, purpose, in_outline=is_distant)
    if is_distant and frame.policy.passes_details and origins.is_cut(*values):
        unrun_calls.cut_contents(frame, function, arguments, origins.strongest(*values).source)
    if may_be_left_out and call_policy.is_told_by_annotations(frame, function, values, node):
        return Outcome(unrun_calls.leave_out(frame, function, arguments, origins.DISTANT))
    if not frame.policy.passes_details and call_policy.is_surveyed_elsewhere(frame, function, values):
        purpose, value_depth = Purpose.VALUE, max(value_depth, 1)
    if purpose is Purpose.MEGAMORPHIC and call_policy.is_late(frame, values):
        return Outcome(unrun_calls.put_off(frame, function, arguments, node, values, nodes))
    observers = frame.scope.observers if purpose is Purpose.REGIONS else NOTHING
    context = CallContext(function, values, purpose, value_depth, frame.scope.default_place, observers=observers)
    summary = summarise(frame.session, context) if frame.state.path else None
    if not frame.policy.passes_details and summary is not None and _is_ambiguous(summary.result):
        values, _ = binding.bind(frame, function, arguments, purpose, with_scalars=True)
    elif frame.policy.passes_details and summary is not None and summary.outputs:
        values = write_back.between_arguments(frame, definition, values, nodes, summary.outputs)
    if values is not context.values:
        summary = summarise(frame.session, context._replace(values=values))
    if definition.module is frame.module and definition is not frame.definition:
        own.called.append(definition)
    if summary is None:
        return Outcome(declared_result(frame.session, definition))
    own.touches_capture |= summary.touches_capture
    if summary.events and purpose is not Purpose.VALUE:
        own.events.append(CallEvent(node, *frame.when(), nodes, frame.scope.guessing, summary))
    if (summary.events or frame.scope.may_default_to_gpu) and purpose is not Purpose.VALUE:
        own.begins |= summary.begins and (summary.has_region or call_policy.tells_more(frame, function, values))
    frame.counts.capture_queries += summary.only_queries_capture
    frame.counts.fallible += not summary.only_queries_capture
    if frame.policy.follows_registrations:
        for key, value in summary.effects.items():
            assignment.note_effect(frame, key, value)
            assignment.note_global(frame, key, value)
    outputs = _outputs_seen(frame, summary)
    if outputs or frame.policy.lists_stores:
        passed = dict(zip([each.name for each in definition.node.parameters], values, strict=True))
        outputs = (_filled_unseen(frame.session, definition, passed) if frame.policy.lists_stores else {}) | outputs
        for name in (each for each in outputs if each in nodes):
            write_back.apply(frame, nodes[name], passed[name], outputs[name])
        write_back.to_closure(frame, function, arguments.receiver, outputs)
    return Outcome(summary.result, summary)


def _outputs_seen(frame: Frame, summary: FunctionSummary) -> dict[str, Value]:
    if not frame.scope.handled or not summary.outputs_on_failure or summary.function.endswith("__init__"):
        return summary.outputs
    failed = summary.outputs_on_failure.items()
    return summary.outputs | {name: join(summary.outputs.get(name, NOTHING), each) for name, each in failed}


def _filled_unseen(session: Session, callee: Definition, passed: dict[str, Value]) -> dict[str, Value]:
    """The survey does not follow a container into a second function."""
    return {
        name: aliases.opened(each) for name, each in passed.items() if aliases.is_filled_as(session, each, callee, name)
    }


def _is_ambiguous(result: Value) -> bool:
    """Whether it is a GPU's array or host data, which a flag or a number among the arguments may decide."""
    if type(result) is Seq and result.kind == "tuple":
        return any(map(_is_ambiguous, result.items or ()))
    if type(result) is not Either:
        return False
    if External("numpy") in result.options:
        return External("cupy") in result.options
    on_gpu = {type(each) is Array and each.place != HOST for each in result.options if each not in (NONE, UNKNOWN)}
    return len(on_gpu) > 1


def leave(frame: Frame, summary: FunctionSummary, node: tree.Spanned) -> None:
    definition = summary.definition
    # The survey does not look for overrides, so a method that always raises may not be the one that runs.
    if (
        summary.returns != NEVER
        or frame.policy.follows_overrides
        or definition is None
        or definition.node.kind != "method"
    ):
        frame.require(summary.returns)
    if summary.region is CLOSED:
        frame.end_capture()
    elif summary.region is not None:
        frame.begin_capture(node, real=False, root=summary.region.root)
