"""Goes through the items of a value."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import dictionaries, scalars, subscripts
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes, unknowns
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    EMPTY,
    NONE,
    Choice,
    Class,
    Dict,
    Generator,
    Instance,
    Items,
    Known,
    List,
    Method,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    integer_of,
    key_of,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.analysis.tracing.recording import host
from audit.source import tree

_LAST_TURNS = 3
"""So few cost no more than any number of turns would."""
_HAS_RUN = "<has run>"

Take = Callable[[Value], None]


def any_item(m: Machine, items: Sequence[Value]) -> Value:
    if not items:
        return unknowns.unseen(m)
    return merging.collapse(m.tests, items) if len(items) > 8 else merging.any_of(m.tests, items)


def item_at(m: Machine, items: Items, position: int) -> Value:
    if 0 <= position < len(items.known) or (not items.extra and -len(items.known) <= position < 0):
        return items.known[position]
    found = any_item(m, items.extra if position >= 0 else items.known[position:] + items.extra)
    return unknowns.derive(m, found, "at", position, kind=found.kind) if type(found) is Unknown else found


def new_collection(m: Machine, items: Items, kind: str) -> List:
    known = items.known
    if kind == "set":
        known = tuple({key_of(each): each for each in known}.values())
    return List(m.trail.tick(), Items(known, items.extra), kind)


def contents(frame: Frame, sequence: List, node: tree.Spanned) -> Items:
    m = frame.m
    value = m.resolve(sequence.cells[CONTENTS])
    if type(value) is not Items:
        value = merging.join_items(m.tests, [each for each in leaves(value) if type(each) is Items])
    marked = host.loaded(frame, sequence, CONTENTS, value, node) if m.graphs else value
    assert type(marked) is Items
    return marked


def each(frame: Frame, value: Value, node: tree.Spanned, take: Take) -> None:
    m = frame.m
    if type(value) is List and value.kind in ("list", "set") and m.graph is not None:
        m.graph.iterated.add((value, CONTENTS))
        held = m.resolve(value.cells[CONTENTS])
        if type(held) is Choice and held.token == m.graph.token:
            value = held
    if type(value) is Choice:
        value = tensors.as_operand(frame, forking.usable(value), node, is_used=False)
    if type(value) is Choice:
        forking.split(m, value, lambda option: each(frame, option, node, take) or NONE)  # type: ignore[func-returns-value]
    elif type(value) is Generator and CONTENTS not in value.cells:
        m.trail.write(value, CONTENTS, EMPTY)
        value.run(frame, node, take)
    elif type(value) is Instance and (iterator := _iterator_of(frame, value, node)) is not None:
        each(frame, iterator, node, take)
    elif type(value) is Dict:
        dictionaries.each_entry(frame, value, node, lambda key, _: take(key))
    else:
        _unroll(frame, _listed(frame, value, node), node, take, is_count=type(getattr(value, "value", None)) is range)


def _unroll(frame: Frame, items: Items, node: tree.Spanned, take: Take, *, is_count: bool) -> None:
    m, extra = frame.m, items.extra
    start, graphs = m.steps, len(m.graphs)
    is_count = is_count or all(integer_of(item) is not None for item in items.known)
    # Exact counts are worth less where much else is unknown.
    most_steps = m.limits.unrolled_steps // (12 if m.hurries or m.trail.forks else 1)
    for position, item in enumerate(items.known):
        is_long = m.steps - start > most_steps and len(items.known) - position > _LAST_TURNS
        if is_count and (is_long or len(m.graphs) - graphs >= m.limits.unrolled_captures):
            extra = (*extra, m.unknown(abstract.INT, origins=origins_of(item)))
            break
        take(item)
    if extra:
        forking.repeat(frame, node, lambda: take(_afresh(m, any_item(m, extra))))


def _afresh(m: Machine, item: Value) -> Value:
    """Each turn has an item of its own."""
    if type(item) is Unknown:
        return Unknown(m.tests.fresh(), item.kind, item.source, item.origins, item.detail)
    return Items(tuple([_afresh(m, part) for part in item.known]), item.extra) if type(item) is Items else item


def collect(frame: Frame, value: Value, node: tree.Spanned) -> Items:
    m = frame.m
    if type(value) is Items:
        return value
    if not isinstance(value, Choice | Generator | Instance | Dict) or (
        type(value) is Generator and CONTENTS in value.cells
    ):
        return _listed(frame, value, node)
    found = m.new_list([])

    def take(item: Value) -> None:
        m.trail.write(found, CONTENTS, appended(contents(frame, found, node), Items((item,))))

    each(frame, value, node, take)
    return contents(frame, found, node)


def appended(first: Items, second: Items) -> Items:
    if first.extra:
        return Items(first.known, tuple(dict.fromkeys(first.extra + second.known + second.extra)), (), first.is_shape)
    return Items(first.known + second.known, second.extra, (), first.is_shape)


def _listed(frame: Frame, value: Value, node: tree.Spanned) -> Items:
    m = frame.m
    match value:
        case Items():
            return value
        case List():
            items = contents(frame, value, node)
            if value.kind == "iterator":
                m.trail.write(value, CONTENTS, EMPTY)
            return items
        case Generator():
            return remaining(frame, value, node)
        case Known(value=range() as counts) if len(counts) > m.limits.unrolled_turns:
            return Items((Known(counts[0], value.origins),), (m.unknown(abstract.INT, origins=value.origins),))
        case Known(value=range() | str() | bytes() | frozenset() as whole):
            return Items(tuple([scalars.from_python(m, part, value.origins) for part in whole]))
        case Tensor():
            count = integer_of(value.shape[0]) if value.shape else None
            if count is not None and count <= m.limits.unrolled_turns:
                return Items(tuple([subscripts.row_of(frame, value, Known(row), node) for row in range(count)]))
            return Items((), (subscripts.row_of(frame, value, m.unknown(abstract.INT), node),))
        case Unknown():
            if type(tensor := m.remembered.get(value.token)) is Tensor:
                return _listed(frame, tensor, node)
            kind = abstract.STR if value.kind == abstract.STR else abstract.UNKNOWN
            return Items((), (unknowns.derive(m, value, "item", kind=kind),))
        case Class() if value.metaclass and (method := classes.lookup(m, value.metaclass, "__iter__")):
            return collect(frame, calls.call(frame, method, given(value), node), node)
        case Instance():
            return Items((), (_next_of(frame, value, node),))
    return Items((), (exceptions.fail(m, "TypeError"),))


def _iterator_of(frame: Frame, value: Instance, node: tree.Spanned) -> Value | None:
    if (method := attributes.special(frame, value, "__iter__", node)) is not None:
        iterator = calls.call(frame, method, given(), node)
        is_stepped = type(iterator) is Instance and attributes.special(frame, iterator, "__next__", node)
        return Items((), (_next_of(frame, iterator, node),)) if is_stepped and type(iterator) is Instance else iterator
    return value.inner


def _next_of(frame: Frame, value: Instance, node: tree.Spanned) -> Value:
    m = frame.m
    if (method := attributes.special(frame, value, "__next__", node)) is not None:
        return calls.call(frame, method, given(), node)
    if (method := attributes.special(frame, value, "__getitem__", node)) is not None:
        return calls.call(frame, method, given(m.unknown(abstract.INT)), node)
    unread = classes.unread_base(value.cls) or m.unknown(source=Source.LIBRARY)
    if type(listed := library.of_object(frame, value, "__iter__", node)) is Method:
        # The row tells of the usual item. A loader's dataset may be on the GPU.
        usual = collect(frame, calls.call(frame, listed, given(), node), node)
        return any_item(m, [*usual.known, *usual.extra, unread])
    return unread


def remaining(frame: Frame, generator: Generator, node: tree.Spanned) -> Items:
    """Taken one at a time, its items are all worked out at the first. So a later capture has to run it again."""
    m = frame.m
    if CONTENTS not in generator.cells or generator.cells[CONTENTS] is ABSENT:
        items = collect(frame, generator, node)
        m.trail.write(generator, _HAS_RUN, NONE)
        m.trail.write(
            generator, CONTENTS, Items(tuple(map(_unmarked, items.known)), tuple(map(_unmarked, items.extra)))
        )
    elif m.graph is not None and generator.born < m.graph.born and _HAS_RUN in generator.cells:
        forking.in_sandbox(m, lambda: generator.run(frame, node, lambda item: None))
    return merging.join_items(m.tests, [each for each in leaves(generator.cells[CONTENTS]) if type(each) is Items])


def _unmarked(item: Value) -> Value:
    """Its consumer may well have used each output before it asked for the next."""
    if type(item) is Tensor and item.kept:
        item = item.alias(item.born)
        item.kept = None
    return Items(tuple(map(_unmarked, item.known)), item.extra) if type(item) is Items else item
