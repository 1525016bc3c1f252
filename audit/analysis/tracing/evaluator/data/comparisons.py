"""Comparisons, and `in`."""

from __future__ import annotations

import operator as python
from collections.abc import Callable, Sequence

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import dictionaries, iteration, operators, scalars
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes, unknowns
from audit.analysis.tracing.evaluator.syntax import conditions, expressions, forking
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    FALSE,
    HOST_SOURCES,
    SETTING_SOURCES,
    TRUE,
    Choice,
    Class,
    Device,
    Dict,
    External,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    is_none,
    key_of,
    leaves,
    origins_of,
    text_of,
    with_origins,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.analysis.tracing.recording import host
from audit.source import tree
from audit.source.spelling import spell

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_NEGATED = {"!=": "==", "is not": "is", "not in": "in"}


def chain(frame: Frame, node: tree.Compare, position: int = 0, left: Value | None = None) -> Value:
    left = left or expressions.evaluate(frame, node.operands[0])
    right = expressions.evaluate(frame, node.operands[position + 1])
    result = compare(frame, node.operators[position], left, right, node)
    result = with_origins(result, host.sources(frame.m, left, right))
    if position + 1 == len(node.operators):
        return result
    holds = conditions.truth(frame, result, node)
    return forking.on(frame.m, holds, lambda: chain(frame, node, position + 1, right), lambda: FALSE)


def _is_plain(value: Value) -> bool:
    return not any(type(each) is Tensor or type(each) is Instance or type(each) is List for each in leaves(value))


def _each_pair(m: Machine, a: Value, b: Value, test: Callable[[Value, Value], Value], *, is_pure: bool) -> Value:
    visit = forking.mapped if is_pure else forking.split
    return visit(m, a, lambda x: visit(m, b, lambda y: test(x, y)))


def compare(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    if operator in ("is", "is not"):
        result = _each_pair(m, a, b, lambda x, y: _identical(m, x, y), is_pure=True)
    elif operator in ("in", "not in"):
        result = contains(frame, a, b, node)
    elif type(a) is Choice or type(b) is Choice:
        a, b = (tensors.as_operand(frame, each, node) for each in (a, b))
        is_pure = _is_plain(a) and _is_plain(b)
        return _each_pair(m, a, b, lambda x, y: _rich(frame, operator, x, y, node), is_pure=is_pure)
    else:
        return _rich(frame, operator, a, b, node)
    return conditions.negate(result) if operator in _NEGATED else result


def _rich(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    a, b = (m.remembered.get(each.token, each) if type(each) is Unknown else each for each in (a, b))
    if type(a) is Tensor or type(b) is Tensor:
        other = b if type(a) is Tensor else a
        if type(other) in (Tensor, Unknown) or isinstance(getattr(other, "value", None), int | float):
            return operators.on_tensors(frame, operator, a, b, node)
    for subject, other, spelled in ((a, b, operator), (b, a, _MIRRORED[operator])):
        name = f"__{tree.OPERATOR_METHODS[spelled]}__"
        if type(subject) is Instance and (method := attributes.special(frame, subject, name, node)) is not None:
            return calls.call(frame, method, given(other), node)
        if type(subject) is Instance and type(subject.cls) is External and m.index.member(subject.cls.name, name):
            return calls.call_method(frame, subject, name, given(other), node)
    if operator in ("==", "!="):
        result = equal(frame, a, b, node)
        return result if operator == "==" else conditions.negate(result)
    a, b = (getattr(each, "inner", None) or each for each in (a, b))
    result = scalars.fold(
        frame, operator, getattr(python, tree.OPERATOR_METHODS[operator]), (a, b), node, abstract.BOOL
    )
    if type(result) is not Unknown:
        return result
    if key_of(a) == key_of(b):
        return Known("=" in operator, result.origins)
    if any(type(each) is Unknown and each.source is Source.LIBRARY and unknowns.may_be_array(each) for each in (a, b)):
        return m.unknown(source=Source.LIBRARY)
    # Every spelling of one ordering is one test.
    low, high = (a, b) if operator in ("<", ">=") else (b, a)
    is_less = conditions.undecided(m, m.token_of("<", low, high), a, b)
    return conditions.negate(is_less) if "=" in operator else is_less


def _identical(m: Machine, a: Value, b: Value) -> Value:
    origins = origins_of(a) | origins_of(b)
    if type(a) is Unknown or type(b) is Unknown:
        subject, other = (a, b) if type(a) is Unknown else (b, a)
        assert type(subject) is Unknown
        is_typed = type(subject.kind) is not abstract.Unknown and subject.kind != abstract.HOST_OBJECT
        if is_none(other) and (is_typed or subject.source is Source.COMPILED or subject.token in m.remembered):
            return Known(False, origins)
        return _equal_to_unknown(m, subject, other)
    if type(a) is Tensor and type(b) is Tensor:
        return Known(a is b or (a.buffers, a.extent, a.offset) == (b.buffers, b.extent, b.offset))
    return Known(is_same(a, b) or (not isinstance(a, Holder | Known) and key_of(a) == key_of(b)), origins)


def _equal_to_unknown(m: Machine, subject: Unknown, other: Value) -> Value:
    if key_of(subject) == key_of(other):
        return Known(True, origins_of(subject))
    if type(other) is Known:
        kinds = {subject.kind, scalars.kind_of(other)}
        is_typed = subject.kind in (abstract.INT, abstract.FLOAT, abstract.STR, abstract.BOOL)
        if is_typed and (is_none(other) or (len(kinds) == 2 and abstract.STR in kinds)):
            return FALSE
        if type(other.value) is str and m.tests.rules_out(subject, other.value):
            return FALSE
        token = m.tests.equality(subject, other)
        # Only the value that is chosen is worth saying, not each one that it is not.
        if type(other.value) is str and subject.source in SETTING_SOURCES and subject.token in m.spellings:
            m.settings_tested[token] = f"{_setting_name(m, subject)} == {other.value!r}", ""
        return conditions.undecided(m, token, subject, other)
    if isinstance(other, Class | Tensor) and subject.source in HOST_SOURCES:
        return FALSE
    if isinstance(other, Holder) and subject.detail and subject.source is Source.UNSEEN:
        return FALSE
    operands = sorted((subject, other), key=lambda each: getattr(each, "token", 0))
    return conditions.undecided(m, m.token_of("same", *operands), subject, other)


def _setting_name(m: Machine, setting: Unknown) -> str:
    """As an `assume` can spell it."""
    return spell(m.spellings[setting.token]).removeprefix("self.")


def equal(frame: Frame, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    if type(a) is Known and type(b) is Known:
        return Known(a.value == b.value, a.origins | b.origins)
    if type(a) is Choice or type(b) is Choice:
        return _each_pair(m, a, b, lambda x, y: equal(frame, x, y, node), is_pure=True)
    a, b = (getattr(each, "inner", None) or each for each in (a, b))
    if type(a) is Unknown or type(b) is Unknown:
        return _equal_to_unknown(m, *((a, b) if type(a) is Unknown else (b, a)))  # type: ignore[arg-type]
    if isinstance(a, Items | List) and type(a) is type(b):
        first, second = (iteration.collect(frame, each, node) for each in (a, b))
        if "set" in (getattr(a, "kind", ""), getattr(b, "kind", "")) or "view" in (getattr(a, "kind", ""),):
            first, second = (
                Items(tuple(sorted(each.known, key=lambda item: str(key_of(item)))), each.extra)
                for each in (first, second)
            )
        return _equal_items(frame, first, second, node)
    if type(a) is Dict and type(b) is Dict and a is not b:
        return scalars.fold(frame, "==", python.eq, (a, b), node, abstract.BOOL)
    if type(a) is Device and type(b) is Device and abstract.UNPLACED in (a.place, b.place):
        return conditions.undecided(m, m.tests.fresh())
    return Known(key_of(a) == key_of(b), origins_of(a) | origins_of(b))


def _equal_items(frame: Frame, a: Items, b: Items, node: tree.Spanned) -> Value:
    m = frame.m
    if a.extra or b.extra:
        return TRUE if key_of(a) == key_of(b) else conditions.undecided(m, m.token_of("same", a, b))
    if len(a.known) != len(b.known):
        return FALSE
    for each in a.known + b.known:
        decide(frame, each, node)
    answers = [equal(frame, *pair, node) for pair in zip(a.known, b.known, strict=True)]
    return conditions.negate(any_holds(m, [conditions.negate(each) for each in answers]))


def any_holds(m: Machine, answers: Sequence[Value]) -> Value:
    origins = frozenset().union(*map(origins_of, answers))
    if any(type(each) is Known and each.value for each in answers):
        return Known(True, origins)
    result: Value = Known(False, origins)
    for answer in (each for each in answers if type(each) is Choice):
        result = forking.mapped(m, answer, lambda each, rest=result: each if getattr(each, "value", False) else rest)  # type: ignore[misc]
    return result


def decide(frame: Frame, value: Value, node: tree.Spanned) -> None:
    """Python compares it, and asks for the truth of the result."""
    if type(value) is Tensor:
        tensors.read(frame, value, "bool", node)


def rank(frame: Frame, value: Value, node: tree.Spanned) -> None:
    """Python orders it among its like."""
    if type(value) is Instance and (method := attributes.special(frame, value, "__lt__", node)) is not None:
        value = calls.call(frame, method, given(value), node)
    decide(frame, value, node)


def contains(frame: Frame, item: Value, container: Value, node: tree.Spanned) -> Value:
    m = frame.m
    match container:
        case Choice():
            return forking.split(m, forking.usable(container), lambda each: contains(frame, item, each, node))
        case Dict():
            found = dictionaries.lookup(frame, container, item, node)
            if found is ABSENT and m.graph is not None and frame.module.is_project:
                return with_origins(
                    dictionaries.in_place_of(frame, container, item, FALSE, node, is_miss=True), origins_of(item)
                )
            return with_origins(forking.mapped(m, found, lambda each: Known(each is not ABSENT)), origins_of(item))
        case Instance() if (method := attributes.special(frame, container, "__contains__", node)) is not None:
            return conditions.truth(frame, calls.call(frame, method, given(item), node), node)
        case Instance() if container.inner is not None:
            return contains(frame, item, container.inner, node)
        case Class() if container.metaclass and (method := classes.lookup(m, container.metaclass, "__contains__")):
            return calls.call(frame, method, given(container, item), node)
        case Tensor() if text_of(item) is not None:
            # It was only guessed to be a tensor.
            return conditions.undecided(m, m.token_of("has", container, item), container, item)
        case Tensor():
            return conditions.truth(
                frame, tensors.call_method(frame, container, "__contains__", given(item), node), node
            )
        case Known():
            decide(frame, item, node)
            return conditions.truth(
                frame, scalars.fold(frame, "in", python.contains, (container, item), node, abstract.BOOL), node
            )
        case Unknown() if (text := text_of(item)) is not None:
            return conditions.undecided(m, m.tests.substring(container, text), container, item)
        case Unknown() | External():
            return conditions.undecided(m, m.token_of("has", container, item), container, item)
    items = iteration.collect(frame, container, node)
    if (
        getattr(container, "kind", "list") == "list"
        and not is_none(item)
        and type(getattr(item, "value", 0)) is not str
    ):
        for each in (item, *items.known, *items.extra) if items.known or items.extra else ():
            decide(frame, each, node)
    answers = [equal(frame, item, each, node) for each in items.known]
    if any(getattr(equal(frame, item, each, node), "value", True) for each in items.extra):
        answers.append(conditions.undecided(m, m.token_of("has", items, item), item, *items.extra))
    answer = any_holds(m, answers)
    return host.looked_in(m, container, item, answer) if type(container) is List else answer
