"""Arithmetic."""

from __future__ import annotations

import operator as python
from typing import Any

from audit.analysis.domain import values as abstract
from audit.analysis.library import arrays
from audit.analysis.tracing.evaluator.arrays import abstraction, shapes, subclasses, tensors
from audit.analysis.tracing.evaluator.data import containers, dictionaries, iteration, scalars
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, calls
from audit.analysis.tracing.evaluator.syntax import conditions, expressions, forking
from audit.analysis.tracing.heap.objects import (
    Choice,
    Class,
    Dict,
    External,
    Instance,
    Items,
    Known,
    List,
    Tensor,
    Unknown,
    Value,
    given,
    integer_of,
    leaves,
    text_of,
)
from audit.analysis.tracing.machine import Frame
from audit.analysis.tracing.recording import sides
from audit.source import tree

_BITWISE = ("&", "|", "^")
_SET_OPERATIONS = {"|": "union", "&": "intersection", "-": "difference", "^": "symmetric_difference"}
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_LARGEST_FACTOR = 4096


def chain(frame: Frame, node: tree.Arithmetic) -> Value:
    value = expressions.evaluate(frame, node.operands[0])
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        span = node if operand is node.operands[-1] else tree.Opaque(node.start, operand.end, "unknown")
        value = binary(frame, operator, value, expressions.evaluate(frame, operand), span)
    return value


def _is_scalar(value: Value) -> bool:
    return (
        type(value) is Known
        or type(value) is Unknown
        or (type(value) is Choice and all(map(_is_scalar, leaves(value))))
    )


def binary(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    a, b = (m.remembered.get(each.token, each) if type(each) is Unknown else each for each in (a, b))
    if _is_scalar(a) and _is_scalar(b):
        return _of_scalars(frame, operator, forking.usable(a), forking.usable(b), node)
    if type(a) is Choice or type(b) is Choice:
        a, b = (tensors.as_operand(frame, forking.usable(each), node, is_arithmetic=True) for each in (a, b))
    if type(a) is Choice and not _is_scalar(a):
        return forking.split(m, a, lambda each: binary(frame, operator, each, b, node))
    if type(b) is Choice and not _is_scalar(b):
        return forking.split(m, b, lambda each: binary(frame, operator, a, each, node))
    if (overloaded := overload(frame, operator, a, b, node)) is not None:
        return overloaded
    a, b = (getattr(each, "inner", None) or each for each in (a, b))
    if type(a) is Known and type(a.value) is str and operator == "%":
        parts = b.known if type(b) is Items else (b,)
        b = Items(tuple([each if type(each) is Known else tensors.as_text(frame, each, node) for each in parts]))
    elif operator == "*" and {type(a), type(b)} == {Known, Tensor} and any(map(text_of, (a, b))):
        a, b = (tensors.read(frame, each, "index", node) if type(each) is Tensor else each for each in (a, b))
    elif {type(a), type(b)} & {Items, List} and (operator == "*" or Tensor not in (type(a), type(b))):
        return _of_sequences(frame, operator, a, b, node)
    if type(a) is Tensor or type(b) is Tensor:
        own = subclasses.operate(frame, tree.OPERATOR_METHODS[operator], a, b, node)
        return own or on_tensors(frame, operator, a, b, node)
    if operator == "|" and type(a) is Dict:
        merged = dictionaries.new(frame)
        for each in (a, b):
            dictionaries.update(frame, merged, each, node)
        return merged
    if operator == "|" and any(isinstance(each, Class | External) for each in (a, b)):
        return Items((a, b))
    return _of_scalars(frame, operator, a, b, node)


def overload(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value | None:
    for subject, name, other in (
        (a, f"__{tree.OPERATOR_METHODS[operator]}__", b),
        (b, f"__r{tree.OPERATOR_METHODS[operator]}__", a),
    ):
        if type(subject) is Instance:
            if (method := attributes.special(frame, subject, name, node)) is not None:
                return calls.call(frame, method, given(other), node)
            if type(subject.cls) is External and frame.m.index.member(subject.cls.name, name):
                return library.call_on_object(frame, subject, name, given(other), node)
    return None


def _of_scalars(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m, kinds = frame.m, {scalars.kind_of(a), scalars.kind_of(b)}
    if kinds == {abstract.BOOL} and operator in ("&", "|"):
        first, second = (conditions.truth(frame, each, node) for each in (a, b))
        is_and = operator == "&"
        return forking.mapped(m, first, lambda each: second if bool(getattr(each, "value", 0)) == is_and else each)
    identity = {"+": 0, "-": 0, "*": 1, "//": 1}.get(operator)
    if kinds == {abstract.INT} and identity is not None:
        # What is unknown stays recognisable.
        if type(a) is Unknown and integer_of(b) == identity and not getattr(b, "origins", None):
            return a
        if type(b) is Unknown and operator in "+*" and integer_of(a) == identity and not getattr(a, "origins", None):
            return b
    is_number = kinds <= {abstract.BOOL, abstract.INT, abstract.FLOAT}
    kind = abstract.STR if abstract.STR in kinds else abstract.UNKNOWN
    kind = kind if not is_number else abstract.FLOAT if abstract.FLOAT in kinds or operator == "/" else abstract.INT

    def perform(x: Any, y: Any) -> Any:
        grows = operator in ("**", "<<") or (operator == "*" and not is_number)
        if grows and any(type(each) is int and abs(each) > _LARGEST_FACTOR for each in ((y,) if is_number else (x, y))):
            raise scalars.NotConstant
        if any(type(each) is int and each.bit_length() > _LARGEST_FACTOR for each in (x, y)):
            raise scalars.NotConstant
        return getattr(python, f"__{tree.OPERATOR_METHODS[operator]}__")(x, y)

    return scalars.fold(frame, operator, perform, (a, b), node, kind)


def _of_sequences(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    model, other = (a, b) if isinstance(a, Items | List) else (b, a)
    items = iteration.collect(frame, model, node)
    if operator == "*":
        count = integer_of(tensors.read(frame, other, "index", node) if type(other) is Tensor else other)
        is_exact = count is not None and count <= _LARGEST_FACTOR and not items.extra
        items = Items(items.known * (count or 0)) if is_exact else Items((), items.known + items.extra)
    elif operator == "|" and type(model) is Items:
        items = Items((a, b))
    elif operator in _SET_OPERATIONS:
        items = containers.combine(
            _SET_OPERATIONS[operator], *(iteration.collect(frame, each, node) for each in (a, b))
        )
        return iteration.new_collection(m, items, "set")
    else:
        items = iteration.appended(*(iteration.collect(frame, each, node) for each in (a, b)))
    return iteration.new_collection(m, items, "list") if type(model) is List else items


def on_tensors(frame: Frame, operator: str, a: Value, b: Value, node: tree.Spanned) -> Value:
    m = frame.m
    a, b = (tensors.storage_of(frame, each, node) if type(each) is Tensor else each for each in (a, b))
    for each in (a, b):
        if type(each) is Choice:
            sides.notice_skipped(frame, node, each, is_arithmetic=True)
    lead = a if type(a) is Tensor else b
    assert type(lead) is Tensor
    operands = [abstraction.of(m, each) for each in (a, b)]
    if operator == "@":
        tensors.check(frame, lead, "__matmul__", given(b if lead is a else a), node)
        array = arrays.elementwise(operands, lead.array.dtype)
        array = abstract.Array(array.library, array.place, array.dtype, arrays.product_rank(*operands))
        return tensors.result_of(frame, operator, array, [a, b], node, shape=shapes.product(m, a, b))
    kinds = {arrays.kind_of(each) for each in operands}
    if operator in _BITWISE:
        dtype = "int" if "int" in kinds else "bool" if "bool" in kinds else ""
    else:
        dtype = (
            "float"
            if operator == "/"
            else "bool"
            if operator in ("==", "!=", "<", "<=", ">", ">=")
            else arrays.promote(operands)
        )
    array = arrays.elementwise(operands, dtype)
    return tensors.result_of(
        frame, tree.OPERATOR_METHODS[operator], array, [a, b], node, shape=shapes.broadcast(m, [a, b])
    )


def in_place(frame: Frame, operator: str, target: Value, value: Value, node: tree.Spanned, written: tree.Expr) -> Value:
    """The target itself if it was changed, and otherwise its new value."""
    subject = tensors.as_operand(frame, target, node) if type(target) is Choice else target
    if type(subject) is Unknown and type(value) is Tensor:
        subject = frame.m.remembered.get(subject.token, subject)
    if type(subject) is Tensor and not (subject.array.library == "numpy" and subject.array.rank == 0):
        operand = tensors.as_operand(frame, value, node, is_arithmetic=True)
        if operator == "@":
            tensors.check(frame, subject, "__matmul__", given(operand), node)
        tensors.write_into(frame, tree.OPERATOR_METHODS[operator], subject, [operand], written, keeps_contents=True)
        return target
    if type(subject) is Instance and (
        method := attributes.special(frame, subject, f"__i{tree.OPERATOR_METHODS[operator]}__", node)
    ):
        return calls.call(frame, method, given(value), node)
    if isinstance(subject, List | Dict) and operator in ("+", "|"):
        calls.call_method(frame, subject, "extend" if operator == "+" else "update", given(value), written)
        return target
    return binary(frame, operator, subject, value, node)


def unary(frame: Frame, node: tree.Unary) -> Value:
    if node.operator == "not":
        return conditions.negate(conditions.test(frame, node.operand))
    value = expressions.evaluate(frame, node.operand)
    return value if node.operator == "await" else apply_unary(frame, _UNARY[node.operator], value, node)


def apply_unary(frame: Frame, name: str, value: Value, node: tree.Spanned) -> Value:
    value = tensors.as_operand(frame, value, node)
    if type(value) is Tensor:
        value = tensors.storage_of(frame, value, node)
        return tensors.result_of(frame, name, value.array, [value], node, shape=value.shape)
    if type(value) is Instance and (method := attributes.special(frame, value, f"__{name}__", node)) is not None:
        return calls.call(frame, method, given(), node)
    if not _is_scalar(value) and type(value) is Choice:
        return forking.split(frame.m, value, lambda each: apply_unary(frame, name, each, node))
    return scalars.fold(frame, name, getattr(python, name), (value,), node, scalars.kind_of(value))
