"""The shapes of results. A size is a known integer, or an unknown one that is the same wherever it is the same."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.heap.objects import (
    CONTENTS,
    Arguments,
    Choice,
    Items,
    Known,
    List,
    Slice,
    Tensor,
    Unknown,
    Value,
    integer_of,
    is_none,
    key_of,
    leaves,
    text_of,
)
from audit.analysis.tracing.machine import Machine

Shape = tuple[Value, ...]
Rule = Callable[[Machine, Arguments], Shape | None]
ONE = Known(1)


def of(m: Machine, value: Value | None) -> Shape | None:
    if type(value) is not Tensor:
        return () if type(value) is Known or getattr(value, "kind", None) in (abstract.INT, abstract.FLOAT) else None
    if type(data := value.cells.get("data")) is Tensor:
        value = data
    rank = value.array.rank
    if value.shape is None and rank is not None and rank >= 0:
        value.shape = tuple([Unknown(m.tests.token(value.extent, axis), abstract.INT) for axis in range(rank)])
    return value.shape


def computed(m: Machine, name: str, operation: Callable[..., int], *operands: Value) -> Value:
    numbers = [integer_of(each) for each in operands]
    try:
        return Known(operation(*numbers)) if None not in numbers else Unknown(m.token_of(name, *operands), abstract.INT)
    except ZeroDivisionError:
        return m.unknown(abstract.INT)


def count(m: Machine, sizes: Sequence[Value]) -> Value:
    larger = [each for each in sizes if integer_of(each) != 1]
    return larger[0] if len(larger) == 1 else computed(m, "product", lambda *each: math.prod(each), *larger)


def as_size(m: Machine, value: Value) -> Value:
    if type(value) is Unknown:
        return Unknown(value.token, abstract.INT)
    if type(value) is Choice and value.size == 2:
        return Choice(value.token, as_size(m, value.yes), as_size(m, value.no))
    return Known(size) if (size := integer_of(value)) is not None else Unknown(m.token_of("size", value), abstract.INT)


def sequence(value: Value | None) -> Sequence[Value] | None:
    items = value.cells[CONTENTS] if type(value) is List else getattr(value, "inner", value)
    return items.known if type(items) is Items and not items.extra else None


def listed(m: Machine, arguments: Arguments, first: int, *names: str) -> Shape | None:
    """Sizes or axes, given one by one or as one sequence."""
    values = next(
        ([arguments.keywords[name]] for name in names if name in arguments.keywords), arguments.positional[first:]
    )
    if not values or arguments.more is not None:
        return None
    if (inner := sequence(values[0])) is not None:
        return tuple([as_size(m, each) for each in inner])
    numbers = [each for each in values if is_number(each)]
    is_plain = len(values) > 1 and all(type(each) not in (Items, List) for each in values) and len(numbers) > 0
    if len(numbers) == len(values) or (is_plain and all(type(each) is not Known or each in numbers for each in values)):
        return tuple([as_size(m, each) for each in values])
    return None


def _axis(value: Value | None, rank: int, default: int | None = None) -> int | None:
    axis = default if value is None else integer_of(value)
    return axis % rank if axis is not None and -rank <= axis < rank else None


def broadcast(m: Machine, operands: Sequence[Value]) -> Shape | None:
    found = [of(m, each) for each in operands if type(each) is Tensor or type(each) is List]
    shapes = [each for each in found if each is not None]
    if not shapes or len(shapes) < len(found):
        return None
    sizes = []
    for axis in range(-max(map(len, shapes)), 0):
        larger = {
            key_of(each[axis]): each[axis] for each in shapes if len(each) >= -axis and integer_of(each[axis]) != 1
        }
        known: list[Value] = [each for each in larger.values() if type(each) is Known]
        known = known or list(larger.values())
        is_clear = len(known) == 1 or (known and type(known[0]) is Known)
        sizes.append(known[0] if is_clear else computed(m, "max", max, *known) if known else ONE)
    return tuple(sizes)


def product(m: Machine, a: Value, b: Value) -> Shape | None:
    left, right = of(m, a), of(m, b)
    if not left or not right:
        return None
    if len(right) == 1 or len(left) == 1:
        return left[:-1] if len(right) == 1 else (*right[:-2], right[-1])
    batch = max(left[:-2], right[:-2], key=_wideness)
    return (*batch, left[-2], right[-1])


def indexed(m: Machine, tensor: Tensor, index: Value) -> Shape | None:
    shape, parts = of(m, tensor), (index,) if type(index) is not Items else sequence(index)
    if shape is None or parts is None:
        return None
    gathers = [each for each in parts if type(each) is Tensor and each.array.rank != 0]
    if len(gathers) > 1 or any(each.array.dtype != "int" or of(m, each) is None for each in gathers):
        return None
    used = sum(not is_none(each) and getattr(each, "value", None) is not ... for each in parts)
    sizes: list[Value] = []
    axis = 0
    for part in parts if used <= len(shape) else ():
        if is_none(part):
            sizes.append(ONE)
        elif getattr(part, "value", None) is ...:
            sizes += shape[axis : (axis := axis + len(shape) - used)]
        elif type(part) is Slice:
            sizes.append(_sliced(m, shape[axis], part))
            axis += 1
        elif type(part) is Tensor or integer_of(part) is not None or getattr(part, "kind", None) == abstract.INT:
            sizes += of(m, part) or ()
            axis += 1
        else:
            return None
    return (*sizes, *shape[axis:]) if used <= len(shape) else None


def _sliced(m: Machine, size: Value, part: Slice) -> Value:
    if all(map(is_none, part.bounds)):
        return size
    length, bounds = integer_of(size), [integer_of(each) for each in part.bounds]
    is_known = all(is_none(each) or integer_of(each) is not None for each in part.bounds) and bounds[2] != 0
    if length is not None and is_known:
        return Known(len(range(length)[slice(*bounds)]))
    return Unknown(m.token_of("slice", size, part), abstract.INT)


def _sized(m: Machine, arguments: Arguments) -> Shape | None:
    """A factory: its sizes come first, after a receiver or the bounds of a draw."""
    positional = arguments.positional
    first = next((position for position, each in enumerate(positional) if sequence(each) is not None), None)
    if first is not None:
        return listed(m, Arguments(positional[first : first + 1]), 0)
    start = int(bool(positional) and type(positional[0]) is Tensor)
    if positional[start:] and not is_number(positional[start]) and "size" not in arguments.keywords:
        return None
    numbers: list[Value] = [each for each in positional[start:] if type(each) in (Known, Unknown, Choice)]
    return listed(m, Arguments(numbers, arguments.keywords, arguments.more), 0, "size", "shape")


def is_number(value: Value) -> bool:
    return all(integer_of(each) is not None or getattr(each, "kind", None) == abstract.INT for each in leaves(value))


def _reshaped(m: Machine, arguments: Arguments) -> Shape | None:
    before, sizes = of(m, arguments.get(0)), listed(m, arguments, 1, "shape", "size")
    if sizes is None or -1 not in map(integer_of, sizes):
        return sizes
    others = [each for each in sizes if integer_of(each) != -1]
    if before is None:
        rest: Value = Unknown(m.token_of("rest", getattr(arguments.at(0), "extent", 0), Items(sizes)), abstract.INT)
    else:
        left = list(before)
        for each in list(others):
            if (twin := next((size for size in left if key_of(size) == key_of(each)), None)) is not None:
                left.remove(twin)
                others.remove(each)
        rest = computed(m, "//", lambda a, b: a // b, count(m, left), count(m, others)) if others else count(m, left)
    return tuple([rest if integer_of(each) == -1 else each for each in sizes])


def _expanded(m: Machine, arguments: Arguments) -> Shape | None:
    before, sizes = of(m, arguments.get(0)), listed(m, arguments, 1, "size", "shape")
    if sizes is None:
        return None
    earlier = [m.unknown(abstract.INT)] * len(sizes) + list(before or ())
    return tuple(
        [old if integer_of(new) == -1 else new for old, new in zip(earlier[-len(sizes) :], sizes, strict=False)]
    )


def _repeated(m: Machine, arguments: Arguments) -> Shape | None:
    before, times = of(m, arguments.get(0)), listed(m, arguments, 1, "dims")
    if before is None or times is None or len(times) < len(before):
        return None
    return tuple(
        [count(m, pair) for pair in zip([ONE] * (len(times) - len(before)) + list(before), times, strict=True)]
    )


def _permuted(m: Machine, arguments: Arguments) -> Shape | None:
    before, order = of(m, arguments.get(0)), listed(m, arguments, 1, "dims")
    axes = [_axis(each, len(before)) for each in order] if before and order else [None]
    return None if before is None or None in axes else tuple([before[axis or 0] for axis in axes])


def _transposed(m: Machine, arguments: Arguments) -> Shape | None:
    sizes = list(of(m, arguments.get(0)) or ())
    a, b = _axis(arguments.get(1, "dim0"), len(sizes), -2), _axis(arguments.get(2, "dim1"), len(sizes), -1)
    if a is None or b is None:
        return None
    sizes[a], sizes[b] = sizes[b], sizes[a]
    return tuple(sizes)


def _unsqueezed(m: Machine, arguments: Arguments) -> Shape | None:
    before = of(m, arguments.get(0))
    axis = None if before is None else _axis(arguments.get(1, "dim"), len(before) + 1)
    return None if before is None or axis is None else (*before[:axis], ONE, *before[axis:])


def _squeezed(m: Machine, arguments: Arguments) -> Shape | None:
    before, chosen = of(m, arguments.get(0)), arguments.get(1, "dim")
    if before is None:
        return None
    axes = range(len(before)) if chosen is None else [_axis(chosen, len(before))]
    if any(axis is None or type(before[axis]) is not Known for axis in axes):
        return None
    return tuple([size for axis, size in enumerate(before) if axis not in axes or integer_of(size) != 1])


def _flattened(m: Machine, arguments: Arguments) -> Shape | None:
    before = of(m, arguments.get(0)) or ()
    start, end = (
        _axis(arguments.get(1, "start_dim"), len(before), 0),
        _axis(arguments.get(2, "end_dim"), len(before), -1),
    )
    return (
        None
        if start is None or end is None
        else (*before[:start], count(m, before[start : end + 1]), *before[end + 1 :])
    )


def _reduced(m: Machine, arguments: Arguments) -> Shape | None:
    before, chosen = of(m, arguments.get(0)), arguments.get(1, "dim") or arguments.keywords.get("axis")
    keeps = arguments.get(2, "keepdim") or arguments.keywords.get("keepdims", Known(False))
    if before is None or chosen is None or is_none(chosen) or type(keeps) is not Known:
        return None
    axes = [_axis(each, len(before)) for each in sequence(chosen) or (chosen,)]
    kept = [
        ONE if axis in axes else size for axis, size in enumerate(before) if keeps.value is True or axis not in axes
    ]
    return None if None in axes else tuple(kept)


def _joined(m: Machine, arguments: Arguments) -> Shape | None:
    shapes = [of(m, each) for each in sequence(arguments.get(0, "tensors")) or ()]
    first = max((each for each in shapes if each), key=len, default=None)
    axis = first and _axis(arguments.get(1, "dim") or arguments.keywords.get("axis"), len(first), 0)
    if not first or type(axis) is not int:
        return None
    # PyTorch leaves out an empty vector.
    parts = [
        each[axis] if each and len(each) == len(first) else Known(0) if each else m.unknown(abstract.INT)
        for each in shapes
    ]
    parts = [each for each in parts if integer_of(each) != 0] or [Known(0)]
    return (
        *first[:axis],
        parts[0] if len(parts) == 1 else computed(m, "sum", lambda *each: sum(each), *parts),
        *first[axis + 1 :],
    )


def _stacked(m: Machine, arguments: Arguments) -> Shape | None:
    parts = sequence(arguments.get(0, "tensors"))
    first = of(m, parts[0]) if parts else None
    axis = (
        None if first is None else _axis(arguments.get(1, "dim") or arguments.keywords.get("axis"), len(first) + 1, 0)
    )
    return None if first is None or axis is None else (*first[:axis], Known(len(parts or ())), *first[axis:])


def _counted(m: Machine, arguments: Arguments) -> Shape | None:
    bounds = [
        *arguments.positional,
        *(arguments.keywords[name] for name in ("start", "end", "step") if name in arguments.keywords),
    ]
    if len(bounds) == 2 and integer_of(bounds[0]) == 0:
        bounds = bounds[1:]
    if len(bounds) == 1 and getattr(bounds[0], "kind", None) == abstract.INT:
        return (as_size(m, bounds[0]),)
    return (
        (computed(m, "range", lambda *each: len(range(*each)) if each[2:] != (0,) else 0, *bounds[:3]),)
        if bounds
        else None
    )


def _spaced(m: Machine, arguments: Arguments) -> Shape | None:
    steps = arguments.get(2, "steps") or arguments.keywords.get("num")
    return (as_size(m, steps),) if steps else None


def _of_data(m: Machine, arguments: Arguments) -> Shape | None:
    data = arguments.get(0, "data")
    rows = sequence(data)
    if rows is None:
        is_range = type(data) is Known and type(data.value) is range
        return (Known(len(getattr(data, "value", ()))),) if is_range else of(m, data)
    inner = _of_data(m, Arguments([rows[0]])) if rows else ()
    return None if inner is None else (Known(len(rows)), *inner)


def _projected(m: Machine, arguments: Arguments) -> Shape | None:
    before, weight = of(m, arguments.get(0, "input")), of(m, arguments.get(1, "weight"))
    return (*before[:-1], weight[0]) if before and weight else None


def _padded(m: Machine, arguments: Arguments) -> Shape | None:
    sizes, amounts = list(of(m, arguments.get(0, "input")) or ()), sequence(arguments.get(1, "pad"))
    if amounts is None or len(amounts) > 2 * len(sizes):
        return None
    for axis, pair in enumerate(zip(amounts[::2], amounts[1::2], strict=False), start=1):
        if any(integer_of(each) != 0 for each in pair):
            sizes[-axis] = computed(m, "sum", lambda *each: sum(each), sizes[-axis], *pair)
    return tuple(sizes)


def _attended(m: Machine, arguments: Arguments) -> Shape | None:
    query, values = of(m, arguments.get(0, "query")), of(m, arguments.get(2, "value"))
    return (*query[:-1], values[-1]) if query and values else None


def _moved(m: Machine, arguments: Arguments) -> Shape | None:
    sizes = list(of(m, arguments.get(0)) or ())
    source, target = _axis(arguments.get(1, "source"), len(sizes)), _axis(arguments.get(2, "destination"), len(sizes))
    if source is None or target is None:
        return None
    sizes.insert(target, sizes.pop(source))
    return tuple(sizes)


def _contracted(m: Machine, arguments: Arguments) -> Shape | None:
    """By Einstein's convention, with an explicit result."""
    inputs, arrow, output = (text_of(arguments.get(0)) or "").replace(" ", "").replace("...", ".").partition("->")
    operands = sequence(arguments.get(1)) or arguments.positional[1:]
    sizes: dict[str, Shape] = {".": ()}
    for letters, operand in zip(inputs.split(","), operands, strict=False):
        shape = of(m, operand)
        if shape is None or (spare := len(shape) - len(letters) + 1) < 0 or ("." not in letters and spare != 1):
            return None
        for letter in letters:
            own, shape = (shape[:spare], shape[spare:]) if letter == "." else (shape[:1], shape[1:])
            sizes[letter] = max(sizes.get(letter, own), own, key=_wideness)
    return tuple([each for letter in output for each in sizes[letter]]) if arrow and set(output) <= set(sizes) else None


def _wideness(sizes: Shape) -> tuple[int, int]:
    return len(sizes), sum(integer_of(each) != 1 for each in sizes)


def _distances(m: Machine, arguments: Arguments) -> Shape | None:
    left, right = of(m, arguments.get(0, "x1")), of(m, arguments.get(1, "x2"))
    if left is None or right is None or min(len(left), len(right)) < 2:
        return None
    return (*max(left[:-2], right[:-2], key=_wideness), left[-2], right[-2])


def grid(m: Machine, arguments: Arguments) -> list[Shape] | None:
    """Of the arrays that `meshgrid` gives."""
    vectors = [of(m, each) for each in sequence(arguments.get(0)) or arguments.positional]
    sizes = [each[0] for each in vectors if each and len(each) == 1]
    if len(sizes) < len(vectors) or (indexing := text_of(arguments.keywords.get("indexing"))) is None:
        return None
    return [tuple([*sizes[1::-1], *sizes[2:]] if indexing == "xy" else sizes)] * len(sizes)


RULES: dict[str, Rule] = {
    "index": lambda m, arguments: of(m, arguments.get(2, "index")),
    "move": _moved,
    "einsum": _contracted,
    "distances": _distances,
    "same": lambda m, arguments: of(m, next(iter(arguments.values()), None)),
    "other": lambda m, arguments: of(m, arguments.get(1, "other")),
    "broadcast": lambda m, arguments: broadcast(m, arguments.positional),
    "product": lambda m, arguments: product(m, arguments.at(0), arguments.at(1)),
    "sizes": _sized,
    "reshape": _reshaped,
    "expand": _expanded,
    "repeat": _repeated,
    "permute": _permuted,
    "transpose": _transposed,
    "unsqueeze": _unsqueezed,
    "squeeze": _squeezed,
    "flatten": _flattened,
    "reduce": _reduced,
    "concatenate": _joined,
    "stack": _stacked,
    "range": _counted,
    "steps": _spaced,
    "data": _of_data,
    "linear": _projected,
    "pad": _padded,
    "attention": _attended,
}


def pieces(m: Machine, rule: str, arguments: Arguments) -> list[Shape] | None:
    """Of the parts that `chunk`, `split` and `unbind` give."""
    before = of(m, arguments.get(0))
    axis = before and _axis(arguments.get(1 if rule == "unbind" else 2, "dim"), len(before), 0)
    if not before or type(axis) is not int:
        return None
    length, amount = integer_of(before[axis]), arguments.get(1, "chunks") or arguments.keywords.get("split_size")
    if rule == "unbind":
        return None if length is None or length > 128 else [(*before[:axis], *before[axis + 1 :])] * length
    sizes, number = sequence(amount), integer_of(amount)
    if sizes is None and number and length:
        step = -(-length // number) if rule == "chunk" else number
        sizes = [Known(min(step, length - start)) for start in range(0, length, step)] if length <= 128 * step else None
    elif sizes is None and number and rule == "chunk":
        sizes = [computed(m, "//", lambda a, b: a // b, before[axis], Known(number))] * number
    return None if sizes is None else [(*before[:axis], as_size(m, size), *before[axis + 1 :]) for size in sizes]
