"""Pure functions of numbers and text. They are worked out where their arguments are known."""

from __future__ import annotations

import bisect
import math
import posixpath
import re
from collections.abc import Callable
from typing import Any

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import abstraction, rows, tensors
from audit.analysis.tracing.evaluator.data import comparisons, iteration, operators, scalars
from audit.analysis.tracing.evaluator.objects import attributes, calls
from audit.analysis.tracing.evaluator.syntax import conditions, forking
from audit.analysis.tracing.heap.objects import (
    FALSE,
    NONE,
    Arguments,
    Generator,
    Instance,
    Known,
    Unknown,
    Value,
    given,
)
from audit.analysis.tracing.machine import Frame, Native
from audit.source import tree

_TO_FLOAT = "sqrt log log2 log10 exp sin cos tan atan atan2 tanh radians degrees pow fabs hypot erf log1p"
_PATTERNS = "compile match fullmatch search split sub findall escape"


def _pure(name: str, function: Callable[..., Any], kind: abstract.Value, method: str = "") -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        m, first = frame.m, arguments.get(0)
        if method and type(first) is Instance and (own := attributes.special(frame, first, method, node)) is not None:
            return calls.call(frame, own, arguments.rest(), node)
        values = [
            iteration.collect(frame, each, node) if type(each) is Generator else each for each in arguments.values()
        ]
        if abstraction.tensors_in(m, values) and (row := m.index.row(name)) is not None:
            return rows.apply(
                frame, name, row, Arguments(values[: len(arguments.positional)], arguments.keywords), node
            )
        if type(first) is Unknown and first.kind == kind == abstract.INT and len(values) == 1 and method:
            return first
        count, keywords = len(arguments.positional), list(arguments.keywords)

        def perform(*plain: Any) -> Any:
            return function(*plain[:count], **dict(zip(keywords, plain[count:], strict=True)))

        return scalars.fold(frame, name, perform, values, node, kind)

    return native


def _text(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return tensors.as_text(frame, arguments.get(0) or Known(""), node)


def _any_text(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Text that is not worth working out, though making it may read a tensor."""
    texts = [tensors.as_text(frame, each, node) for each in arguments.positional]
    return scalars.symbolic(frame.m, "text", texts, abstract.STR)


def _print(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if frame.m.graphs:
        _any_text(frame, arguments, node)
    return NONE


def _bool(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return conditions.truth(frame, arguments.get(0) or FALSE, node)


def _operator(symbol: str) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        is_comparison = symbol in ("==", "!=", "<", "<=", ">", ">=")
        perform = comparisons.compare if is_comparison else operators.binary
        return perform(frame, symbol, arguments.at(0), arguments.at(1), node)

    return native


def _abs(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return operators.apply_unary(frame, "abs", arguments.at(0), node)


def _product(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    items = iteration.collect(frame, arguments.at(0), node)
    if items.extra and not abstraction.tensors_in(frame.m, [items]):
        return scalars.symbolic(frame.m, "product", (items,), abstract.INT)
    total, *others = items.known + items.extra or (Known(1),)
    for each in others:
        total = operators.binary(frame, "*", total, each, node)
    return total


def _numpy_scalar(name: str, native: Native) -> Native:
    """NumPy is often used on plain sizes."""

    def either(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        m, row = frame.m, frame.m.index.row(name)
        if row is not None and (len(arguments.values()) != 1 or abstraction.tensors_in(m, arguments.values())):
            return rows.apply(frame, name, row, arguments, node)
        return forking.split(m, arguments.at(0), lambda each: native(frame, given(each), node))

    return either


NATIVES: dict[str, Native] = {
    "int": _pure("builtins.int", int, abstract.INT, "__int__"),
    "float": _pure("builtins.float", float, abstract.FLOAT, "__float__"),
    "round": _pure("builtins.round", round, abstract.INT, "__round__"),
    "divmod": _pure("builtins.divmod", divmod, abstract.UNKNOWN),
    "operator.index": _pure("operator.index", int, abstract.INT, "__index__"),
    "ord": _pure("builtins.ord", ord, abstract.INT),
    "chr": _pure("builtins.chr", chr, abstract.STR),
    "str": _text,
    "repr format ascii": _any_text,
    "print": _print,
    "bool operator.truth": _bool,
    "abs": _abs,
    "pow": _operator("**"),
    **{
        f"bisect.{name}": _pure(f"bisect.{name}", getattr(bisect, name), abstract.INT)
        for name in ("bisect", "bisect_left", "bisect_right")
    },
    "math.prod": _product,
    "numpy.prod": _numpy_scalar("numpy.prod", _product),
    **{f"math.{name}": _pure(f"math.{name}", getattr(math, name), abstract.FLOAT) for name in _TO_FLOAT.split()},
    **{
        f"math.{name}": _pure(f"math.{name}", getattr(math, name), abstract.INT)
        for name in ("ceil", "floor", "gcd", "isqrt", "lcm")
    },
    **{
        f"math.{name}": _pure(f"math.{name}", getattr(math, name), abstract.BOOL)
        for name in ("isclose", "isfinite", "isinf", "isnan")
    },
    **{f"re.{name}": _pure(f"re.{name}", getattr(re, name), abstract.UNKNOWN) for name in _PATTERNS.split()},
    **{
        f"os.path.{name}": _pure(f"os.path.{name}", getattr(posixpath, name), abstract.UNKNOWN)
        for name in ("split", "splitext")
    },
    **{
        f"operator.{name}{'_' * (name in ('and', 'or'))}": _operator(symbol)
        for symbol, name in tree.OPERATOR_METHODS.items()
    },
}
