"""Splits the state at a test, and narrows what the test was about."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from audit.analysis.domain.arguments import given
from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.lattice import cases, is_empty, keep
from audit.analysis.domain.placement import DEVICE_TYPES
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    BOOL,
    DEVICE,
    FALSE,
    FLOAT,
    GUESSED,
    HOLE,
    HOST,
    HOST_OBJECT,
    INT,
    NONE,
    NOTHING,
    TRUE,
    Array,
    Class,
    Const,
    Either,
    External,
    Function,
    Instance,
    Object,
    Partial,
    Seq,
    Symbol,
    Unknown,
    Value,
    Verdict,
    options,
    plain,
)
from audit.analysis.engine.calling import library_calls, methods
from audit.analysis.engine.syntax import assignment, expressions, special_methods
from audit.analysis.inference import classes, cut_objects, declared_types, type_tests
from audit.analysis.library.index import MODULE
from audit.analysis.state import symbols
from audit.analysis.state.flow import State
from audit.analysis.state.frame import Frame
from audit.facts import Certainty
from audit.source import tree

Narrowing = Callable[[Value, bool], Value]
"""What is left of one option when the test came out true or false."""


def branch(frame: Frame, node: tree.Expr) -> tuple[State, State]:
    """The states in which a statement's test is true and false."""
    queries = frame.counts.capture_branches
    states = split(frame, node)
    if frame.counts.capture_branches != queries:
        frame.summary.guards.append(node)
        frame.note_for_replay(node)
    return states


def split(frame: Frame, node: tree.Expr) -> tuple[State, State]:
    if type(node) is tree.Unary and node.operator == "not":
        true, false = split(frame, node.operand)
        return false, true
    if type(node) is not tree.Logic:
        return split_on(frame, expressions.trace(frame, node), node)
    decided = []
    goes_on = frame.save()
    for operand in node.operands:
        frame.restore(goes_on)
        if not frame.state.path:
            break
        true, false = split(frame, operand)
        goes_on, done = (true, false) if node.operator == "and" else (false, true)
        decided.append(done)
    done = frame.merge(decided)
    return (goes_on, done) if node.operator == "and" else (done, goes_on)


def split_on(frame: Frame, value: Value, node: tree.Expr) -> tuple[State, State]:
    holds = truth(frame, value, node)
    true, false = frame.state.copy(), frame.save()
    true.path, false.path = frame.logic.both(frame.state.path, holds), frame.logic.without(frame.state.path, holds)
    if true.path and false.path and (found := _narrowing(frame, node, value)) is not None:
        subject, current, narrowing = found
        for state, outcome in ((true, True), (false, False)):
            frame.restore(state)
            narrowed = keep(current, lambda option, outcome=outcome: narrowing(option, outcome))  # type: ignore[misc]
            if narrowed is not NOTHING and narrowed != current:
                assignment.narrow(frame, subject, narrowed)
    return true, false


def truth(frame: Frame, traced: Value, node: tree.Expr) -> int:
    """When a value is true. Asking that of an array is a site."""
    value = plain(traced)
    if type(value) is Const and traced is value and value.type != "text":
        return ALWAYS if value.value else NEVER
    logic = frame.logic
    if type(value) is Instance and (method := _truth_method(value)):
        return truth(frame, methods.call_method(frame, traced, method, given(receiver=node), node), node)
    special_methods.call_in_subclasses(frame, value, ("__bool__", "__len__"), node)
    if type(value) is not Instance and any(map(library_calls.may_be_read, options(value))):
        with frame.at_most(Certainty.POSSIBLE if _is_a_setting(frame, value, node) else Certainty.CERTAIN):
            library_calls.read(
                frame, keep(value, lambda each: NOTHING if type(each) is Seq else each), "bool", node, node
            )
        for option in options(value):
            if special_methods.first_defined(option, ("__bool__", "__len__")) == "__len__":
                special_methods.call_aside(frame, option, ("__len__",), node)
    if type(traced) is Symbol and type(value) is not Verdict and symbols.is_testable(frame, traced):
        return symbols.atom(frame, traced, symbols.TRUTH)
    holds = fails = NEVER
    for option, when in cases(value):
        answer = _truth_of(frame, option)
        holds = holds if answer is False else logic.either(holds, when)
        fails = fails if answer is True else logic.either(fails, when)
    if logic.is_shared[holds] or logic.is_shared[fails]:
        blind = logic.both(logic.forget_capturing(holds), logic.forget_capturing(fails))
        frame.counts.capture_branches += blind != logic.both(holds, fails)
    if logic.both(holds, fails) == NEVER:
        return holds
    return logic.both(holds, logic.either(logic.negate(fails), _local_atom(frame, node)))


def _is_a_setting(frame: Frame, value: Value, node: tree.Expr) -> bool:
    """For the survey. In `if scale:`, a parameter that takes a number or a tensor is nearly always given a number."""
    if frame.policy.presumes_gpu or not frame.summary.generic or type(node) is not tree.Name:
        return False
    return node.id not in frame.variables.rebound and (FLOAT in options(value) or INT in options(value))


def _truth_method(value: Instance) -> str:
    return next((name for name in ("__bool__", "__len__") if classes.defines(value.cls, name)), "")


def _truth_of(frame: Frame, value: Value) -> bool | None:
    if type(value) is Const:
        return (True if str(value.value).strip(HOLE) else None) if value.type == "text" else bool(value.value)
    if type(value) is Unknown:
        return value.truth
    if type(value) is Seq:
        # A list may have been changed through an alias, which only matters less than a proof does.
        if value.kind == "tuple" or (frame.symbolic and value.kind == "list"):
            return False if is_empty(value) else True if value.items or value.filled else None
        return None
    if type(value) is Verdict:
        return value.supported
    if type(value) is Instance and frame.policy.trusts_constants and value.exact and not _truth_method(value):
        return True if all(type(each) is Class for each in value.cls.ancestors) else None
    return True if type(value) is Function or type(value) is Partial else None


def _local_atom(frame: Frame, node: tree.Expr) -> int:
    """The same test of an unchanged variable has the same outcome."""
    subject, suffix, negated = node, "", False
    if type(node) is tree.Compare and len(node.operands) == 2 and type(node.operands[1]) is tree.Literal:
        operator = node.operators[0]
        negated = operator in ("is not", "!=")
        subject, suffix = (
            node.operands[0],
            f"{'==' if negated or operator == 'is' else operator}{node.operands[1].value!r}",
        )
    name = tree.dotted(subject)
    if not name:
        return frame.fresh()
    tests = frame.variables.tests.setdefault(name.partition(".")[0], {})
    atom = tests.get(name + suffix) or tests.setdefault(name + suffix, frame.fresh())
    return frame.logic.negate(atom) if negated else atom


def decide(frame: Frame, value: Value, test: Callable[[Value], bool | None]) -> Value:
    """A boolean from a test of each option."""
    if type(value) is not Either:
        answer = test(value)
        return BOOL if answer is None else TRUE if answer else FALSE
    holds = fails = NEVER
    for option, when in cases(value):
        answer = test(option)
        holds = holds if answer is False else frame.logic.either(holds, when)
        fails = fails if answer is True else frame.logic.either(fails, when)
    return symbols.as_value(frame, holds, fails)


def _narrowing(frame: Frame, node: tree.Expr, value: Value) -> tuple[tree.Expr, Value, Narrowing] | None:
    subject: tree.Expr | None = None
    narrowing: Narrowing | None = None
    if type(node) is tree.Walrus:
        node = node.target
    elif type(node) is tree.Name and plain(value) == BOOL and _is_bound_once(frame, node.id):
        node = assignment.remembered_test(frame, node.id) or node
    on_gpu, on_host = map(frame.session.index.with_role, ("is-cuda", "is-cpu"))
    if type(node) is tree.Attribute and (node.name in on_gpu or node.name in on_host):
        subject, narrowing = node.value, _placed(node.name in on_gpu)
    elif type(node) is tree.Name or type(node) is tree.Attribute:
        if type(current := plain(value)) is Either:
            return node, current, lambda option, true: NOTHING if _truth_of(frame, option) is (not true) else option
    elif type(node) is tree.Compare and len(node.operands) == 2:
        subject, narrowing = _of_comparison(frame, node)
    elif type(node) is tree.Call and node.arguments:
        subject, narrowing = node.arguments[0], _of_call(frame, node)
    if type(subject) is tree.Walrus:
        subject = subject.target
    if subject is None or narrowing is None or not tree.dotted(subject):
        return None
    return subject, expressions.peek(frame, subject), narrowing


def _is_bound_once(frame: Frame, name: str) -> bool:
    return frame.definition is not None and name not in frame.definition.usage.rebound


def _of_comparison(frame: Frame, node: tree.Compare) -> tuple[tree.Expr | None, Narrowing | None]:
    (left, right), operator = node.operands, node.operators[0]
    equal = operator in ("is", "==")
    if not equal and operator not in ("is not", "!="):
        return None, None
    if type(right) is tree.Literal and right.value is None:
        return left, lambda option, true: _none_or_not(option, true == equal)
    if type(left) is tree.Attribute and left.name == "type" and type(right) is tree.Literal:
        device = left.value
        if type(device) is tree.Attribute and device.name == "device" and right.value in DEVICE_TYPES.values():
            return device.value, _placed((right.value == DEVICE_TYPES[DEVICE]) == equal)
    if type(left) is tree.Attribute and left.name == "dtype" and tree.dotted(right).endswith(("bool", "bool_")):
        return left.value, lambda option, true: _bool_or_not(option, true == equal)
    if type(left) is tree.Call and tree.dotted(left.callee) == "type" and left.arguments and tree.dotted(right):
        typed = _typed(frame, expressions.peek(frame, right))
        return left.arguments[0], lambda option, true: typed(option, true == equal)
    if type(left) is tree.Name and type(kind := frame.state.locals.get(left.id)) is Either and tree.dotted(right):
        return left, _one_library(kind, expressions.peek(frame, right), equal)
    return None, None


def _one_library(current: Either, other: Value, equal: bool) -> Narrowing | None:
    """For `xp is numpy`."""
    if type(other) is not External or other not in current.options:
        return None
    return lambda option, true: option if (option == other) == (true == equal) else NOTHING


def _none_or_not(option: Value, is_none: bool) -> Value:
    if is_none:
        return NONE if option == NONE or type(option) is Unknown else NOTHING
    return NOTHING if option == NONE else option


def _bool_or_not(option: Value, is_bool: bool) -> Value:
    if type(option) is not Array:
        return option
    return replace(option, dtype="bool" if is_bool else "" if option.dtype == "bool" else option.dtype)


def _of_call(frame: Frame, node: tree.Call) -> Narrowing | None:
    name = tree.dotted(node.callee).rpartition(".")[2]
    second = node.arguments[1] if len(node.arguments) == 2 else None
    if name == "isinstance" and second is not None:
        return _typed(frame, expressions.peek(frame, second))
    index = frame.session.index
    if index.is_word("tensor_test", name):
        return _typed(frame, External(ARRAY_TYPES["torch"]))
    if index.is_word("scalar_test", name):
        return lambda option, true: option if not true else HOST_OBJECT if type(option) in (Unknown, Array) else option
    if name == "hasattr" and type(second) is tree.Literal:
        if index.is_word("of_cupy_arrays", str(second.value)):
            return lambda option, true: (
                NOTHING if not true and type(option) is Array and option.library == "cupy" else option
            )
        if index.is_word("of_tensors", str(second.value)):
            return lambda option, true: NOTHING if not true and type(option) is Array else option
    return None


def _typed(frame: Frame, kind: Value) -> Narrowing:
    declared = declared_types.instance_of(frame, kind)

    def narrowing(option: Value, true: bool) -> Value:
        answer = type_tests.is_instance(frame.session, option, kind)
        if answer is not None:
            return option if answer == true else NOTHING
        if not true:
            is_declared = type(option) is Array and type(declared) is Array and option.library == declared.library
            return Unknown() if is_declared and getattr(option, "place", "") == GUESSED else option
        if type(option) is Unknown:
            return cut_objects.refine(frame.session, option, declared)
        is_vague = option == HOST_OBJECT or (type(option) is Array and option.place == GUESSED)
        is_open = not option.exact if type(option) is Instance else option == Object(MODULE)
        is_subclass = is_open and type(declared) is Instance
        return declared if (is_vague or is_subclass) and type(declared) is not Unknown else option

    return narrowing


def _placed(on_gpu_if_true: bool) -> Narrowing:
    def narrowing(option: Value, true: bool) -> Value:
        place = DEVICE if true == on_gpu_if_true else HOST
        if type(option) is Array:
            return NOTHING if option.place in (DEVICE, HOST) and option.place != place else replace(option, place=place)
        return Array("torch", place) if type(option) is Unknown else option

    return narrowing
