"""Einsum, as one batched matrix product for each operand after the first."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from runtime.ops.arrays import Array, Shape, array_module, is_float, store, working_dtype
from runtime.ops.base import Node, Operands
from runtime.ops.matmul import MatrixOperator

_TERM = r"[A-Za-z]*(\.\.\.[A-Za-z]*)?"
_EQUATION = re.compile(rf"{_TERM}(,{_TERM})*(->{_TERM})?")


def is_well_formed(equation: str) -> bool:
    equation = "".join(equation.split())
    terms, _, result = equation.replace("...", "").partition("->")
    return _EQUATION.fullmatch(equation) is not None and len(set(result) & set(terms)) == len(result)


def _equation(node: Node) -> str:
    return "".join(node.attributes["equation"].split())


def _labels(term: str, rank: int) -> list[str]:
    """One for each axis. Those under the ellipsis are numbered from its end, so that they broadcast."""
    before, ellipsis, after = term.partition("...")
    hidden = rank - len(before) - len(after)
    if hidden < 0 or (hidden and not ellipsis):
        raise ValueError(f"the term {term!r} does not fit rank {rank}")
    return [*before, *(str(number) for number in range(hidden, 0, -1)), *after]


class Einsum(MatrixOperator):
    """Every operand is given an axis for each label, in one order, with an extent of 1 where it lacks the label."""

    @staticmethod
    def why_declined(node: Node) -> str | None:
        equation = _equation(node)
        return None if equation.count(",") + 1 == len(node.inputs) else f"{equation!r} needs a term for each input"

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        terms, arrow, result = _equation(self.node).partition("->")
        shapes, dtype = inputs.shapes(), inputs.at(0).dtype
        self._dtype = working_dtype(dtype) if is_float(dtype) else np.dtype(np.int64)
        self.terms = [_labels(term, len(shape)) for term, shape in zip(terms.split(","), shapes, strict=True)]
        extents: dict[str, int] = {}
        for labels, shape in zip(self.terms, shapes, strict=True):
            for label, extent in zip(labels, shape, strict=True):
                known = extents.get(label, 1)
                if extent != shape[labels.index(label)] or (1 not in (known, extent) and known != extent):
                    raise ValueError(f"shapes {[list(each) for each in shapes]} do not fit {terms!r}")
                extents[label] = extent if known == 1 else known
        if not arrow:
            result = "..." + "".join(sorted(label for label in terms if label.isalpha() and terms.count(label) == 1))
        hidden = sum(label.isdigit() for label in extents) if "..." in result else 0
        kept = self.kept = _labels(result, len(result.replace("...", "")) + hidden)
        self._order = kept + [label for label in extents if label not in kept]
        #: For each operand, the axes that nothing after it needs.
        self._summed = [
            tuple(
                axis
                for axis, label in enumerate(self._order)
                if label not in kept and not any(label in later for later in self.terms[position + 1 :])
            )
            for position in range(len(shapes))
        ]
        return [tuple(extents[label] for label in kept)]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        result = _sum_over(self._aligned(inputs[0], self.terms[0]), self._summed[0])
        for position in range(1, len(inputs)):
            operand = self._aligned(inputs[position], self.terms[position])
            result = self._contracted(result, operand, self._summed[position])
        store(outputs[0], result.reshape(outputs[0].shape))

    def _aligned(self, x: Array, term: list[str]) -> Array:
        labels = list(term)
        for label in term:
            while labels.count(label) > 1:
                first = labels.index(label)
                second = labels.index(label, first + 1)
                x = x.diagonal(0, first, second)
                labels = [*labels[:first], *labels[first + 1 : second], *labels[second + 1 :], label]
        shape = tuple(x.shape[labels.index(label)] if label in labels else 1 for label in self._order)
        order = tuple(labels.index(label) for label in self._order if label in labels)
        return x.transpose(order).astype(self._dtype, copy=False).reshape(shape)

    def _contracted(self, a: Array, b: Array, summed: tuple[int, ...]) -> Array:
        a = _sum_over(a, tuple(axis for axis in summed if b.shape[axis] == 1))
        b = _sum_over(b, tuple(axis for axis in summed if a.shape[axis] == 1))
        inner = list(summed)
        rows = [axis for axis in range(a.ndim) if axis not in inner and b.shape[axis] == 1]
        columns = [axis for axis in range(a.ndim) if axis not in inner + rows and a.shape[axis] == 1]
        batch = [axis for axis in range(a.ndim) if axis not in inner + rows + columns]
        left, right = _stack(a, batch, rows + columns, inner), _stack(b, batch, inner, rows + columns)
        product = array_module(a).empty((left.shape[0], left.shape[1], right.shape[2]), self._dtype)
        self._multiplier.multiply(left, right, product)
        order = batch + rows + columns + inner
        shape = tuple(1 if axis in inner else b.shape[axis] if axis in columns else a.shape[axis] for axis in order)
        return product.reshape(shape).transpose(tuple(order.index(axis) for axis in range(a.ndim)))


def _sum_over(x: Array, axes: tuple[int, ...]) -> Array:
    return x.sum(axis=axes, keepdims=True) if any(x.shape[axis] != 1 for axis in axes) else x


def _stack(x: Array, batch: list[int], rows: list[int], columns: list[int]) -> Array:
    shape = tuple(math.prod(x.shape[axis] for axis in group) for group in (batch, rows, columns))
    return array_module(x).ascontiguousarray(x.transpose(tuple(batch + rows + columns))).reshape(shape)
