"""The place, dtype and rank of an array that is computed from others."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from audit.analysis.domain.placement import arrays_in, surest
from audit.analysis.domain.values import (
    DOUBTFUL,
    ELLIPSIS,
    GUESSED,
    HOST,
    NONE,
    PROBABLY_SCALAR,
    SOME_RANK,
    UNPLACED,
    Array,
    Const,
    Host,
    Seq,
    SliceValue,
    Unknown,
    Value,
    plain,
)
from audit.analysis.library.predicates import index_parts

_KINDS = ("bool", "int", "float")


def has_dimensions(rank: int | None) -> bool:
    return rank is not None and (rank > 0 or rank == SOME_RANK)


def leading(arrays: Sequence[Array]) -> Array:
    """The operand that decides where a result lives."""
    if len(arrays) == 1:
        return arrays[0]
    place = surest([each.place for each in arrays])
    # Arrays with dimensions don't mix across devices, so one that is on the host speaks for a guess.
    for each in arrays:
        if place == GUESSED and each.place in (HOST, DOUBTFUL) and each.rank != 0:
            return each
    return next(each for each in arrays if each.place == place)


def kind_of(value: Value) -> str:
    value = plain(value)
    if type(value) is Array:
        return value.dtype
    if type(value) is Seq:
        return promote([value.rest] if value.items is None else value.items)
    return value.type if (type(value) is Const or type(value) is Host) and value.type in _KINDS else ""


def promote(values: Sequence[Value]) -> str:
    kinds = {kind_of(value) for value in values}
    return "float" if "float" in kinds else "" if "" in kinds or not kinds else max(kinds, key=_KINDS.index)


def rank_of_data(value: Value) -> int | None:
    value = plain(value)
    if type(value) is Array:
        return value.rank
    if type(value) is Seq:
        inner = rank_of_data(value.items[0] if value.items else value.rest)
        return SOME_RANK if inner is None or inner < 0 else inner + 1
    return 0 if kind_of(value) else None


def broadcast(values: Sequence[Value]) -> int | None:
    ranks = [value.rank if type(value) is Array else None for value in values if not kind_of_number(value)]
    exact = [rank for rank in ranks if rank is not None and rank >= 0]
    if len(exact) == len(ranks):
        return max(exact, default=0)
    if any(map(has_dimensions, ranks)):
        return SOME_RANK
    return None if any(type(value) is Array and value.rank is None for value in values) else PROBABLY_SCALAR


def product_rank(left: Value, right: Value) -> int | None:
    """Of a matrix product, in which a vector loses its dimension."""
    ranks = [each.rank for each in (left, right) if type(each) is Array and each.rank is not None and each.rank > 0]
    if len(ranks) < 2:
        return SOME_RANK if ranks and ranks[0] > 1 else None
    return max(ranks) - (1 in ranks)


def kind_of_number(value: Value) -> bool:
    return type(value) is Const or type(value) is Host


def elementwise(operands: Sequence[Value], dtype: str) -> Array:
    found = [each for each in operands if type(each) is Array]
    lead = leading(found)
    reads = has_gradient(dtype) and any(each.reads_in_backward for each in found)
    return Array(lead.library, lead.place, dtype, broadcast(operands), False, reads, cut_of(found))


def cut_of(operands: Sequence[Array]) -> str:
    """Beside an operand that is not known to be a scalar, a cut one says nothing of the result."""
    cuts = [each.cut for each in operands if each.cut or each.rank != 0]
    return max(cuts) if cuts and all(cuts) else ""


def hidden_by_cut(array: Array) -> list[Array]:
    """The kinds of array that it may really be."""
    kinds = [replace(array, rank=0)] if array.rank is None else []
    kinds += [] if array.dtype else [replace(array, dtype="bool")]
    return [*kinds, replace(array, place=HOST)] if array.place == UNPLACED else kinds


def has_gradient(dtype: str) -> bool:
    return dtype not in ("bool", "int")


def fewer(rank: int | None, count: int = 1) -> int | None:
    return PROBABLY_SCALAR if rank is None or rank < 0 else max(rank - count, 0)


def element(array: Array) -> Array:
    return replace(array, rank=fewer(array.rank))


def indexed(array: Array, index: Value) -> Array:
    parts = index_parts(index)
    place = array.place
    if place == GUESSED:
        place = surest([place, *(each.place for each in arrays_in(index))])
    rank: int | None
    if all(_selects_one(part) for part in parts):
        rank = fewer(array.rank, len(parts))
    elif any(type(part) is Unknown or (type(part) is Array and part.rank is None) for part in parts):
        loop_index = len(parts) == 1 and type(parts[0]) is Unknown and not parts[0].hint
        rank = fewer(array.rank) if loop_index and array.rank == 1 else None
    elif array.rank is not None and array.rank >= 0 and all(_is_basic(part) for part in parts):
        rank = max(array.rank - sum(map(_selects_one, parts)), 0) + parts.count(NONE)
    elif len(parts) == 1 and type(gather := parts[0]) is Array and _both_exact(array, gather) and gather.dtype == "int":
        rank = (array.rank or 0) + (gather.rank or 0) - 1
    else:
        rank = None if parts[0] == ELLIPSIS and all(map(_selects_one, parts[1:])) else SOME_RANK
    pinned = array.pinned and all(map(_is_basic, parts))
    return replace(array, place=place, rank=rank, pinned=pinned)


def _both_exact(first: Array, second: Array) -> bool:
    return (first.rank or 0) > 0 and (second.rank or 0) > 0


def _selects_one(part: Value) -> bool:
    if type(part) is Array:
        return part.rank in (0, PROBABLY_SCALAR) and part.dtype != "bool"
    return (type(part) is Const or type(part) is Host) and part.type in ("int", "float", "object")


def _is_basic(part: Value) -> bool:
    return type(part) is SliceValue or type(part) is Const or type(part) is Host
