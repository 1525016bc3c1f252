"""Convolutions, pools, Resize and GridSample as formulas of the compiler's tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.compiler import build
from runtime.compiler.build import apply, reduce, reshape
from runtime.compiler.fusion import LONGEST_IN_THREAD
from runtime.compiler.index import Position
from runtime.compiler.tensors import Constant, Convolve, Gather, Tensor
from runtime.ops import convolution, pooling
from runtime.ops.arrays import is_float, with_extent, working_dtype
from runtime.ops.resize import Resize
from runtime.ops.sampling import GridSample
from runtime.ops.windows import Windows

#: Any array of the host's, to ask an operator for its tables there.
_ON_HOST = np.zeros(())
_MOST_RESIZE_TAPS = 4


def conv(kernel: convolution.Conv, inputs: Sequence[Any]) -> Tensor | None:
    x, weights, bias = inputs[0], build.as_constant(inputs[1]), inputs[2]
    if weights is None or x.dtype == np.float64 or len(x.shape) > 5:
        return None
    return _convolved(x, weights, bias, kernel.windows)


def _convolved(x: Tensor, weights: Constant, bias: Tensor | None, windows: Windows) -> Tensor:
    filters, taps, rank = weights.shape[0], math.prod(windows.kernel), len(windows.kernel)
    shape = (x.shape[0], filters, *windows.counts)
    if weights.shape[1] == 1 and filters == x.shape[1] and taps <= LONGEST_IN_THREAD:
        by_tap = weights.derived("by tap", (taps, filters), lambda value: value.reshape(filters, taps).T)
        factors = reshape(build.swap_last(by_tap), (filters, *[1] * rank, *windows.kernel))
        result = _over_windows("Add", apply("Mul", build.slide(x, windows, 0), factors))
    elif rank == 1:
        # cuDNN has no kernels for one axis.
        flat = Windows(
            *((first, *each) for first, each in zip((1, 1, 1, 1, 0, 0, 1), vars(windows).values(), strict=True))
        )
        taller = weights.derived("taller", (*weights.shape[:2], 1, taps), np.asarray)
        return reshape(_convolved(reshape(x, (*x.shape[:2], 1, x.shape[2])), taller, bias, flat), shape)
    else:
        result = Convolve(shape, x.dtype, (x,), weights, None, "", windows)
    return result if bias is None else apply("Add", result, build.along(bias, 1, len(shape)))


def conv_transpose(kernel: convolution.ConvTranspose, inputs: Sequence[Any]) -> Tensor | None:
    """A convolution with a filter for each place within a stride, whose results are then interleaved."""
    (x, _, bias), weights, windows = inputs, build.as_constant(inputs[1]), kernel.windows
    if weights is None or x.dtype == np.float64 or len(x.shape) > 5 or max(windows.dilations) > 1:
        return None
    strides, rank, groups = windows.strides, len(windows.strides), kernel.groups
    reach = tuple(-(-size // stride) for size, stride in zip(windows.kernel, strides, strict=True))
    channels, filters = weights.shape[0] // groups, weights.shape[1] * groups

    def by_phase(value: NDArray[Any]) -> NDArray[Any]:
        value = np.pad(
            value, [(0, 0), (0, 0), *((0, -size % step) for size, step in zip(value.shape[2:], strides, strict=True))]
        )
        value = value.reshape(groups, channels, -1, *(n for pair in zip(reach, strides, strict=True) for n in pair))
        taps, phases = range(3, 3 + 2 * rank, 2), range(4, 3 + 2 * rank, 2)
        return np.flip(value, tuple(taps)).transpose(0, 2, *phases, 1, *taps)

    phased = weights.derived(("by phase", strides, groups), (filters * math.prod(strides), channels, *reach), by_phase)
    pads, ones = tuple(n - 1 for n in reach), (1,) * rank
    counts = tuple(extent + pad for extent, pad in zip(windows.counts, pads, strict=True))
    result = _convolved(x, phased, None, Windows(windows.counts, reach, ones, ones, pads, pads, counts))
    pairs = [axis for n in range(rank) for axis in (2 + rank + n, 2 + n)]
    result = build.transpose(reshape(result, (x.shape[0], filters, *strides, *counts)), (0, 1, *pairs))
    result = reshape(result, (x.shape[0], filters, *(n * stride for n, stride in zip(counts, strides, strict=True))))
    missing = [max(each.stop - extent, 0) for each, extent in zip(windows.interior[2:], result.shape[2:], strict=True)]
    result = build.sliced(build.pad(result, (0,) * (2 + rank), (0, 0, *missing), 0), windows.interior)
    return result if bias is None else apply("Add", result, build.along(bias, 1, 2 + rank))


def _over_windows(formula: str, slid: Tensor) -> Tensor:
    rank = len(slid.shape) // 2 + 1
    return reshape(reduce(formula, slid, range(rank, len(slid.shape))), slid.shape[:rank])


def max_pool(kernel: pooling.MaxPool, inputs: Sequence[Any]) -> Tensor | None:
    if any(kernel.node.outputs[1:]) or not is_float(inputs[0].dtype):
        return None
    return _over_windows("Max", build.slide(inputs[0], kernel.windows, -math.inf))


def average_pool(kernel: pooling.AveragePool, inputs: Sequence[Any]) -> Tensor:
    total = _over_windows("Add", build.widened(build.slide(inputs[0], kernel.windows, 0)))
    divisors = build.table(kernel.divisors(_ON_HOST), total.dtype)
    return build.cast(apply("Div", total, divisors), inputs[0].dtype)


def global_pool(kernel: pooling.GlobalPool, inputs: Sequence[Any]) -> Tensor | None:
    formula = {"GlobalAveragePool": "Mean", "GlobalMaxPool": "Max"}.get(kernel.node.op_type)
    return None if formula is None else reduce(formula, inputs[0], range(2, len(inputs[0].shape)))


def resize(kernel: Resize, inputs: Sequence[Any]) -> Tensor | None:
    x: Tensor = inputs[0]
    tables = [kernel.taps(_ON_HOST, stretch) for stretch in kernel.stretches]
    for taps in tables:
        interpolates = taps.weights is not None
        if (
            taps.is_outside is not None
            or len(taps.indices) > _MOST_RESIZE_TAPS
            or (interpolates and not is_float(x.dtype))
        ):
            return None
    for (axis, source, target, *_), taps in zip(kernel.stretches, tables, strict=True):
        assert isinstance(taps.indices, np.ndarray)
        factor, first = target // source, taps.indices[0]
        if taps.weights is None and factor and np.array_equal(first, np.arange(source).repeat(factor)):
            outer, inner = x.shape[: axis + 1], x.shape[axis + 1 :]
            x = reshape(
                build.broadcast(reshape(x, (*outer, 1, *inner)), (*outer, factor, *inner)),
                (*outer[:-1], target, *inner),
            )
            continue
        terms = [build.take(x, build.table(row, build.INT32), axis) for row in taps.indices]
        x = terms[0]
        for tap, row in enumerate([] if taps.weights is None else taps.weights):
            weights = build.along(build.table(row, working_dtype(x.dtype)), axis, len(x.shape))
            term = apply("Mul", build.widened(terms[tap]), weights)
            x = apply("Add", x, term) if tap else term
    return build.cast(x, inputs[0].dtype)


def grid_sample(kernel: GridSample, inputs: Sequence[Any]) -> Tensor | None:
    """The linear form, as a weighted sum of gathered corners."""
    (x, grid), attributes = inputs, kernel.node.attributes
    if kernel.mode != "linear" or attributes["padding_mode"] == "reflection" or not is_float(x.dtype):
        return None
    rank, (batch, *points, _) = len(x.shape) - 2, grid.shape
    # The grid lists the last axis first. A new axis holds the two neighbours along each.
    position = apply("Add", build.widened(build.broadcast(reshape(grid, (*grid.shape, 1)), (*grid.shape, 2))), 1)
    extents = build.table(np.reshape(x.shape[:1:-1], (rank, 1)), position.dtype)
    last = build.table(np.reshape(x.shape[:1:-1], (rank, 1)) - 1, position.dtype)
    if attributes["align_corners"]:
        position = apply("Mul", apply("Mul", position, 0.5), last)
    else:
        position = apply("Mul", apply("Sub", apply("Mul", position, extents), 1), 0.5)
    if attributes["padding_mode"] == "border":
        position = apply("Min", apply("Max", position, 0), last)
    place = apply("Add", apply("Floor", position), build.table(np.arange(2), position.dtype))
    is_inside = apply(
        "And", apply("GreaterOrEqual", place, 0, dtype=build.BOOL), apply("LessOrEqual", place, last, dtype=build.BOOL)
    )
    indices = build.cast(apply("Where", is_inside, place, 0), build.INT32)
    weights = apply("Where", is_inside, apply("Sub", 1, apply("Abs", apply("Sub", position, place))), 0)
    shape = (*x.shape[:2], *points, *[2] * rank)

    def by_corner(taps: Tensor, axis: int) -> Tensor:
        pairs = build.part(taps, -2, rank - 1 - axis, rank - axis)
        return build.broadcast(reshape(pairs, (batch, 1, *points, *with_extent((1,) * rank, axis, 2))), shape)

    def source(at: Position, found: Position) -> Position:
        return (*at[:2], *found)

    components = [by_corner(indices, axis) for axis in range(rank)]
    corners = build.widened(Gather(shape, x.dtype, (x, *components), x.shape[2:], source, 0))
    weight = functools.reduce(functools.partial(apply, "Mul"), (by_corner(weights, axis) for axis in range(rank)))
    weight = build.cast(weight, corners.dtype)
    # What stands in for an element outside must not pass on a NaN.
    terms = apply("Where", apply("Equal", weight, 0, dtype=build.BOOL), 0, apply("Mul", corners, weight))
    return build.cast(_over_windows("Add", terms), x.dtype)
