"""Joins the values that a cell holds on two paths."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce

from audit.analysis.domain import values as abstract
from audit.analysis.domain.lattice import merge_arrays
from audit.analysis.tracing.heap.objects import (
    NO_ORIGINS,
    Choice,
    Class,
    Device,
    External,
    Function,
    Items,
    Known,
    Source,
    Symbolic,
    Tensor,
    Unknown,
    Value,
    key_of,
    leaves,
    origins_of,
)
from audit.analysis.tracing.heap.tests import Tests
from audit.limits import IN_FORCE

KINDS: dict[type, abstract.Value] = {bool: abstract.BOOL, int: abstract.INT, float: abstract.FLOAT, str: abstract.STR}


def is_same(a: Value, b: Value) -> bool:
    if a is b:
        return True
    if type(a) is Known and type(b) is Known:
        return type(a.value) is type(b.value) and bool(a.value == b.value)
    if type(a) is Items and type(b) is Items:
        return (len(a.known), len(a.extra)) == (len(b.known), len(b.extra)) and all(
            map(is_same, a.known + a.extra, b.known + b.extra)
        )
    return type(a) is type(b) and type(a) in (Unknown, External, Device, Choice) and key_of(a) == key_of(b)


def merge(tests: Tests, token: int, yes: Value, no: Value) -> Value:
    if is_same(yes, no):
        return yes
    if type(yes) is Items and type(no) is Items and len(yes.known) == len(no.known) and not yes.extra + no.extra:
        known = tuple([merge(tests, token, *pair) for pair in zip(yes.known, no.known, strict=True)])
        return Items(known, (), yes.names, yes.is_shape and no.is_shape)
    return Choice(token, yes, no)


def is_large(value: Value) -> bool:
    return type(value) is Choice and value.size > IN_FORCE.get().alternatives


def is_table_of_code(value: Value) -> bool:
    """Whether joining would gain little, and lose the tests that say which function is called."""
    code = {each for each in leaves(value) if type(each) is Function or type(each) is Class}
    return 2 * len(code) >= getattr(value, "size", 0)


def any_of(tests: Tests, values: Sequence[Value]) -> Value:
    """One of these, by tests of which nothing is known."""
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    return Choice(tests.fresh(), any_of(tests, values[:middle]), any_of(tests, values[middle:]))


def collapse(tests: Tests, values: Sequence[Value]) -> Value:
    """As few alternatives as cover these: one tensor for each place, one number, one sequence."""
    return any_of(tests, summarise(tests, values))


def summarise(tests: Tests, values: Sequence[Value]) -> list[Value]:
    families: dict[Hashable, list[Value]] = {}
    for leaf in (leaf for value in values for leaf in leaves(value)):
        members = families.setdefault(family(leaf), [])
        if not any(is_same(leaf, each) for each in members):
            members.append(leaf)
    return [members[0] if len(members) == 1 else _join(tests, members) for members in families.values()]


def family(value: Value) -> Hashable:
    """Values of one family are joined into one."""
    if type(value) is Known:
        return KINDS[type(value.value)] if type(value.value) in (int, float) else (Known, value.value)
    if type(value) is Unknown:
        return value.kind if value.kind in (abstract.INT, abstract.FLOAT) else (value.kind, value.source, value.detail)
    if type(value) is Tensor:
        return Tensor, value.array.library, value.array.place, value.array.dtype == "bool"
    return Items if type(value) is Items else key_of(value)


def _join(tests: Tests, members: list[Value]) -> Value:
    first = members[0]
    if type(first) is Tensor:
        return join_tensors(tests, [each for each in members if type(each) is Tensor])
    if type(first) is Items:
        return join_items(tests, [each for each in members if type(each) is Items])
    origins = NO_ORIGINS.union(*map(origins_of, members))
    model = next((each for each in members if type(each) is Unknown), None)
    if model is not None:
        joined = Unknown(tests.fresh(), model.kind, model.source, origins, model.detail)
        if type(model.kind) is abstract.Unknown:
            tests.made_from[joined.token] = tuple([each.token for each in members if type(each) is Unknown])
        return joined
    return Unknown(tests.fresh(), KINDS[type(first.value)], Source.DATA, origins) if type(first) is Known else first


def join_tensors(tests: Tests, tensors: list[Tensor]) -> Tensor:
    first = tensors[0]
    array = reduce(merge_arrays, [each.array for each in tensors])
    buffers = tuple(dict.fromkeys(buffer for each in tensors for buffer in each.buffers))
    extent = first.extent if len(extents := sorted({each.extent for each in tensors})) == 1 else tests.token(*extents)
    joined = Tensor(max(each.born for each in tensors), array, buffers, extent)
    joined.shape = first.shape if extent == first.extent else None
    is_one_start = all(each.offset == first.offset for each in tensors)
    joined.offset = first.offset if is_one_start else (Symbolic(tests.fresh()),)
    joined.dtype = first.dtype if all(each.dtype == first.dtype for each in tensors) else ""
    joined.origins = NO_ORIGINS.union(*[each.origins for each in tensors])
    references = [each.kept for each in tensors if each.kept]
    joined.kept = min(references, key=lambda kept: (not kept.is_overwritten(), kept.time), default=None)
    joined.is_parameter = all(each.is_parameter for each in tensors)
    return joined


def join_items(tests: Tests, sequences: list[Items]) -> Items:
    """What they all start with, then anything else that is in any."""
    shortest = min(len(each.known) for each in sequences)
    known = tuple([collapse(tests, [each.known[position] for each in sequences]) for position in range(shortest)])
    rest = [item for each in sequences for item in (*each.known[shortest:], *each.extra)]
    return Items(known, tuple(summarise(tests, rest)), (), all(each.is_shape for each in sequences))
