"""The shapes of what slides over or resamples the last dimensions of an image."""

from __future__ import annotations

import math
from collections.abc import Sequence

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import shapes
from audit.analysis.tracing.evaluator.arrays.shapes import Rule, Shape
from audit.analysis.tracing.heap.objects import Arguments, Known, Unknown, Value, is_none, text_of
from audit.analysis.tracing.machine import Machine

_ZERO = Known(0)


def _for_each_axis(value: Value | None, default: Value, count: int) -> Sequence[Value]:
    value = default if value is None or is_none(value) else value
    given = shapes.sequence(value) or (value,)
    return given if len(given) == count else [given[0]] * count


def _slid(m: Machine, sizes: Shape, *options: Sequence[Value], rounds_up: bool = False) -> Shape:
    """The options are the window, the stride, the padding and the dilation."""

    def after(size: int, window: int, stride: int, padding: int, dilation: int) -> int:
        count = (size + 2 * padding - dilation * (window - 1) - 1 + (stride - 1) * rounds_up) // stride + 1
        return count - (rounds_up and (count - 1) * stride >= size + padding)

    return tuple([shapes.computed(m, f"slid {rounds_up}", after, *each) for each in zip(sizes, *options, strict=False)])


def _convolved(m: Machine, arguments: Arguments) -> Shape | None:
    before, weight = shapes.of(m, arguments.get(0, "input")), shapes.of(m, arguments.get(1, "weight"))
    if not before or not weight or not 0 < (count := len(weight) - 2) < len(before):
        return None
    head, padding = (*before[: -count - 1], weight[0]), arguments.get(4, "padding")
    if text_of(padding) == "same":
        return (*head, *before[-count:])
    options = (arguments.get(3, "stride"), shapes.ONE), (None if text_of(padding) else padding, _ZERO)
    options_by_axis = [_for_each_axis(*each, count) for each in (*options, (arguments.get(5, "dilation"), shapes.ONE))]
    return (*head, *_slid(m, before[-count:], weight[2:], *options_by_axis))


def _pooled(count: int, *, has_dilation: bool) -> Rule:
    def rule(m: Machine, arguments: Arguments) -> Shape | None:
        before, window = shapes.of(m, arguments.get(0, "input")), arguments.at(1, "kernel_size")
        rounds_up = arguments.get(4 + has_dilation, "ceil_mode") or Known(False)
        if not before or len(before) <= count or type(rounds_up) is not Known:
            return None
        dilation = arguments.get(4, "dilation") if has_dilation else None
        options = (window, window), (arguments.get(2, "stride"), window), (arguments.get(3, "padding"), _ZERO)
        by_axis = [_for_each_axis(*each, count) for each in (*options, (dilation, shapes.ONE))]
        return (*before[:-count], *_slid(m, before[-count:], *by_axis, rounds_up=bool(rounds_up.value)))

    return rule


def _adapted(count: int) -> Rule:
    def rule(m: Machine, arguments: Arguments) -> Shape | None:
        before, sizes = shapes.of(m, arguments.get(0, "input")), arguments.at(1, "output_size")
        if not before or len(before) <= count:
            return None
        pairs = zip(before[-count:], _for_each_axis(sizes, sizes, count), strict=False)
        return (*before[:-count], *[old if is_none(new) else shapes.as_size(m, new) for old, new in pairs])

    return rule


def _resampled(m: Machine, arguments: Arguments) -> Shape | None:
    before, sizes, factor = (
        shapes.of(m, arguments.get(0, "input")),
        arguments.at(1, "size"),
        arguments.at(2, "scale_factor"),
    )
    if not before or (count := len(before) - 2) < 1:
        return None
    if not is_none(sizes):
        is_listed = shapes.sequence(sizes) is not None or shapes.is_number(sizes)
        wanted = _for_each_axis(sizes, sizes, count) if is_listed else ()
        unlisted = [Unknown(m.token_of("size", sizes, axis), abstract.INT) for axis in range(count)]
        return (*before[:2], *([shapes.as_size(m, each) for each in wanted] or unlisted))
    return (
        *before[:2],
        *[_scaled(m, *pair) for pair in zip(before[2:], _for_each_axis(factor, factor, count), strict=False)],
    )


def _scaled(m: Machine, size: Value, factor: Value) -> Value:
    if type(size) is Known and type(factor) is Known and type(factor.value) in (int, float):
        return Known(math.floor(size.value * factor.value))
    return Unknown(m.token_of("scaled", size, factor), abstract.INT)


RULES: dict[str, Rule] = {
    "convolve": _convolved,
    "resample": _resampled,
    **{f"average {count}d": _pooled(count, has_dilation=False) for count in (1, 2, 3)},
    **{f"maximum {count}d": _pooled(count, has_dilation=True) for count in (1, 2, 3)},
    **{f"adaptive {count}d": _adapted(count) for count in (1, 2, 3)},
}
