"""ONNX Unique on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.counters import totals
from runtime.cpu.keys import ordered_keys
from runtime.kernel import Kernel, SizedKernel, TensorSpec
from runtime.outputs import KernelSizedOutput
from runtime.signatures import ALL_FOUR, NO_INDEX, UniqueSignature


class Unique(SizedKernel):
    """Outputs: values, indices, inverse_indices, counts."""

    def __init__(
        self, x: TensorSpec, axis: int | None = None, sorted: bool = True, wanted: Sequence[bool] = ALL_FOUR
    ) -> None:
        self._signature = UniqueSignature(x, axis, wanted)
        self._sorted = sorted
        self.output_dtypes = self._signature.output_dtypes

    def compute(self, inputs: Sequence[NDArray[Any]]) -> list[KernelSizedOutput | None]:
        _, results = _unique(inputs[0], self._signature, self._sorted)
        return [None if result is None else KernelSizedOutput.owning(result) for result in results]


class BoundedUnique(Kernel):
    """Unique's outputs for the first `size` groups, padded, then the true number of groups."""

    def __init__(
        self,
        x: TensorSpec,
        size: int,
        axis: int | None = None,
        sorted: bool = True,
        wanted: Sequence[bool] = ALL_FOUR,
        fill_value: float = 0,
    ) -> None:
        self._signature = UniqueSignature(x, axis, wanted)
        self._sorted = sorted
        self._size = size
        self._fill = self._signature.fill(fill_value)
        self.output_specs = self._signature.bounded_specs(size)

    def execute(self, inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]], workspace: None) -> None:
        groups, results = _unique(inputs[0], self._signature, self._sorted)
        values, indices, inverse_indices, counts = results
        kept = min(groups, self._size)
        if values is not None:
            head = (slice(None),) * (self._signature.axis or 0) + (slice(kept),)
            outputs[0][...] = self._fill
            outputs[0][head] = values[head]
        if indices is not None:
            outputs[1][:kept], outputs[1][kept:] = indices[:kept], NO_INDEX
        if inverse_indices is not None:
            outputs[2][...] = inverse_indices
        if counts is not None:
            outputs[3][:kept], outputs[3][kept:] = counts[:kept], 0
        outputs[4][...] = groups


def _unique(x: NDArray[Any], signature: UniqueSignature, in_order: bool) -> tuple[int, list[NDArray[Any] | None]]:
    totals().algorithm_passes += 1
    want_values, want_indices, want_inverse, want_counts = signature.wanted
    items = x.reshape(-1) if signature.width == 1 else _rows_as_bytes(x, signature)
    by_value_alone = in_order and signature.width == 1 and not (want_indices or want_inverse)
    values = indices = inverse = None

    if by_value_alone:  # Sorting values is several times faster than sorting positions.
        ascending = np.sort(items, kind=_sort_kind(items))
        starts = np.flatnonzero(_group_heads(ascending))
        if want_values:
            values = _first_occurrences(ascending[starts], items)
            values = values.reshape(*signature.before, len(starts), *signature.after)
        return len(starts), [values, None, None, _run_lengths(starts, len(items)) if want_counts else None]

    order = items.argsort(kind=_sort_kind(items))
    heads = _group_heads(items[order])
    starts = heads.nonzero()[0]
    indices = np.minimum.reduceat(order, starts)
    counts = _run_lengths(starts, len(items)) if want_counts else None
    appearance = None if in_order else np.argsort(indices)
    if appearance is not None:
        indices = indices[appearance]
        counts = None if counts is None else counts[appearance]
    if want_inverse:
        groups = heads.cumsum(dtype=np.int64)
        groups -= 1
        inverse = np.empty(len(items), np.int64)
        inverse[order] = groups if appearance is None else _inverted(appearance)[groups]
    if want_values:
        values = items[indices] if signature.axis is None else np.take(x, indices, signature.axis)
    return len(starts), [values, indices if want_indices else None, inverse, counts]


def _rows_as_bytes(x: NDArray[Any], signature: UniqueSignature) -> NDArray[Any]:
    """One byte string per slice. They compare as the slices do, element by element."""
    if signature.width == 0:
        return np.zeros(signature.length, np.uint8)
    rows = np.moveaxis(x, signature.axis or 0, 0).reshape(signature.length, signature.width)
    big_endian = ordered_keys(rows).astype(f">u{x.itemsize}", order="C")
    return big_endian.view(f"V{signature.width * x.itemsize}").reshape(-1)


def _sort_kind(items: NDArray[Any]) -> Any:
    # NumPy's stable sort is a radix sort for narrow integers. Its default one is vectorised for wider types.
    return "stable" if items.itemsize <= 2 else None


def _group_heads(ascending: NDArray[Any]) -> NDArray[np.bool_]:
    heads = np.empty(len(ascending), np.bool_)
    heads[:1] = True
    heads[1:] = ascending[1:] != ascending[:-1]
    if ascending.dtype.kind == "f" and len(ascending) and np.isnan(ascending[-1]):
        heads[1:] &= ~np.isnan(ascending[:-1])
    return heads


def _first_occurrences(values: NDArray[Any], items: NDArray[Any]) -> NDArray[Any]:
    """Give the zero and the NaN among sorted `values` the bits that come first in `items`."""
    if values.dtype.kind == "f" and len(values):
        zero = np.searchsorted(values, values.dtype.type(0))
        if zero < len(values) and values[zero] == 0:
            values[zero] = items[np.argmax(items == 0)]
        if np.isnan(values[-1]):
            values[-1] = items[np.argmax(np.isnan(items))]
    return values


def _run_lengths(starts: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    lengths = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    lengths[-1:] = length - starts[-1:]
    return lengths


def _inverted(permutation: NDArray[np.int64]) -> NDArray[np.int64]:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
