"""The truth of a value, as a boolean or as a tree of tests."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.objects import attributes, calls
from audit.analysis.tracing.evaluator.syntax import expressions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    SETTING_SOURCES,
    TRUE,
    Choice,
    Dict,
    Instance,
    Items,
    Known,
    List,
    Origins,
    Tensor,
    Unknown,
    Value,
    given,
    is_exact,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import At, Frame, Machine
from audit.analysis.tracing.recording import host, structure
from audit.source import tree
from audit.source.spelling import spell

_OPPOSITES = {"==": "!=", "!=": "==", "is": "is not", "is not": "is", "in": "not in", "not in": "in"}


def undecided(m: Machine, token: int, *subjects: Value) -> Value:
    """The boolean that a test of these values gives."""
    origins: Origins = frozenset().union(*map(origins_of, subjects))
    if any(type(each) is Unknown and each.source in SETTING_SOURCES for each in subjects):
        m.settings_tested.setdefault(token, ("", ""))
    return m.resolve(Choice(token, Known(True, origins), Known(False, origins)))


def negate(condition: Value) -> Value:
    if type(condition) is Choice:
        return Choice(condition.token, negate(condition.yes), negate(condition.no))
    return Known(not getattr(condition, "value", False), origins_of(condition))


def test(frame: Frame, node: tree.Expr) -> Value:
    m = frame.m
    if type(node) is tree.Unary and node.operator == "not":
        return negate(test(frame, node.operand))
    if type(node) is tree.Logic:
        return _chain(frame, node, 0)
    if m.assumed and (assumed := m.assumed.get(f"bool({spell(node)})")) is not None:
        return assumed
    condition = truth(frame, expressions.evaluate(frame, node), node)
    if type(condition) is Choice:
        _describe(frame, condition, node)
    return condition


def _chain(frame: Frame, node: tree.Logic, position: int) -> Value:
    condition = test(frame, node.operands[position])
    if position + 1 == len(node.operands):
        return condition
    origins = origins_of(condition)

    def go_on() -> Value:
        rest = _chain(frame, node, position + 1)
        return forking.mapped(frame.m, rest, lambda each: _boolean(each, origins)) if origins else rest

    if node.operator == "and":
        return forking.on(frame.m, condition, go_on, lambda: Known(False, origins))
    return forking.on(frame.m, condition, lambda: Known(True, origins), go_on)


def _boolean(value: Value, origins: Origins) -> Value:
    return Known(getattr(value, "value", False), origins_of(value) | origins)


def _describe(frame: Frame, condition: Choice, node: tree.Expr) -> None:
    m = frame.m
    if m.graph is not None and m.tests.resolve(condition, {m.graph.token: True}) is not condition:
        is_direct = condition.token == m.graph.token
        m.graph.asked = At(frame, node) if is_direct or m.graph.asked is None else m.graph.asked
    resolved = m.resolve(condition)
    if frame.module.is_model or type(resolved) is not Choice or not _tests_setting(m, resolved):
        return
    token, is_positive = m.tests.name(resolved)
    if m.settings_tested.get(token, ("", "")) != ("", ""):
        return
    text = spell(node)
    if "..." in text:
        return
    opposite = f"not {text}"
    if type(node) is tree.Compare and len(node.operators) == 1 and node.operators[0] in _OPPOSITES:
        left, right = map(spell, node.operands)
        opposite = f"{left} {_OPPOSITES[node.operators[0]]} {right}"
    m.settings_tested[token] = (text, opposite) if is_positive else (opposite, text)


def _tests_setting(m: Machine, condition: Value) -> bool:
    return type(condition) is Choice and (
        condition.token in m.settings_tested or _tests_setting(m, condition.yes) or _tests_setting(m, condition.no)
    )


def truth(frame: Frame, value: Value, node: tree.Spanned) -> Value:
    m = frame.m
    if type(value) is Known:
        return value if type(value.value) is bool else Known(bool(value.value), value.origins)
    if type(value) is Choice:
        has_effects = any(type(each) is Tensor or type(each) is Instance for each in leaves(value))
        return (forking.split if has_effects else forking.mapped)(m, value, lambda each: truth(frame, each, node))
    if type(value) is Unknown:
        if value.kind in (abstract.UNKNOWN, abstract.MASK_LIKE) and (tensor := m.remembered.get(value.token)):
            return truth(frame, tensor, node)
        return undecided(m, value.token, value)
    if type(value) is Tensor:
        return truth(frame, tensors.read(frame, value, "bool", node), node)
    if type(value) is List and value.kind != "iterator":
        return truth(frame, host.loaded(frame, value, CONTENTS, value.cells[CONTENTS], node), node)
    if type(value) is Items:
        is_open = value.extra and not value.known
        return undecided(m, m.token_of("filled", value)) if is_open else Known(bool(value.known))
    if type(value) is Dict:
        if value.cells and not any(is_exact(key) and ABSENT not in leaves(each) for key, each in value.cells.items()):
            return undecided(m, m.tests.fresh(), *value.cells.values())
        return Known(bool(value.cells), structure.as_origin(m, value, structure.FILLED))
    if type(value) is Instance:
        for name in ("__bool__", "__len__"):
            if (method := attributes.special(frame, value, name, node)) is not None:
                return truth(frame, calls.call(frame, method, given(), node), node)
        return TRUE if value.inner is None else truth(frame, value.inner, node)
    return TRUE
