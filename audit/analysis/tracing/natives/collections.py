"""The built-in containers, and the functions that go through one."""

from __future__ import annotations

from typing import cast

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import comparisons, containers, dictionaries, iteration, scalars, subscripts
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    CONTENTS,
    EMPTY,
    NONE,
    Arguments,
    Choice,
    Class,
    Dict,
    Generator,
    Instance,
    Items,
    Known,
    List,
    Slice,
    Tensor,
    Unknown,
    Value,
    given,
    integer_of,
    is_exact,
    is_none,
    key_of,
    with_origins,
)
from audit.analysis.tracing.machine import At, Frame, Native
from audit.analysis.tracing.recording import host, structure
from audit.source import tree


def _items(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Items:
    first = arguments.get(0)
    return EMPTY if first is None else iteration.collect(frame, first, node)


def _collection(kind: str) -> Native:
    return lambda frame, arguments, node: iteration.new_collection(frame.m, _items(frame, arguments, node), kind)


def _tuple(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    items = _items(frame, arguments, node)
    return Items(items.known, items.extra)


def _dictionary(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    table = dictionaries.new(frame, is_empty=not arguments.values())
    containers.of_dictionary(frame, table, "update", arguments, node)
    return table


def _from_keys(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    table = dictionaries.new(frame)
    iteration.each(
        frame, arguments.at(0), node, lambda key: dictionaries.store(frame, table, key, arguments.at(1), node)
    )
    return table


def _len(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return forking.split(
        frame.m,
        forking.usable(tensors.as_operand(frame, arguments.at(0), node, is_used=False)),
        lambda each: _length(frame, each, node),
    )


def _length(frame: Frame, value: Value, node: tree.Spanned) -> Value:
    m = frame.m
    match value:
        case Tensor():
            return subscripts.load(frame, tensors.attribute(frame, value, "shape", node), Known(0), node)
        case Instance() if (method := attributes.special(frame, value, "__len__", node)) is not None:
            return calls.call(frame, method, given(), node)
        case Instance(inner=Value() as inner):
            return _length(frame, inner, node)
        case Class() if value.metaclass and (method := classes.lookup(m, value.metaclass, "__len__")):
            return calls.call(frame, method, given(value), node)
        case Items() | List() | Dict():
            items = (
                iteration.collect(frame, value, node)
                if not isinstance(value, Dict)
                else dictionaries.as_items(frame, value, node, lambda key, _: key)
            )
            is_hashed = isinstance(value, Dict) or getattr(value, "kind", "") == "set"
            is_sure = not items.extra and (not is_hashed or len(items.known) < 2 or is_exact(key_of(items)))
            length = Known(len(items.known)) if is_sure else Unknown(m.token_of("len", items), abstract.INT)
            if type(value) is Dict:
                return with_origins(length, structure.as_origin(m, value, structure.KEYS))
            return host.counted(m, value, length) if type(value) is List else length
    return scalars.fold(frame, "len", len, (value,), node, abstract.INT)


def _range(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    bounds = [_count(frame, each, node) for each in arguments.positional]
    # A loop for each possible count would multiply the work, and show no more than one of any count does.
    bounds = [
        scalars.symbolic(frame.m, "count", [each], abstract.INT) if type(each) is Choice and not frame.m.graph else each
        for each in bounds
    ]
    counts = scalars.fold(frame, "range", range, bounds, node, abstract.INT)
    if frame.m.graph is not None and (origins := getattr(counts, "origins", None)):
        # What decides the number of turns decides what is recorded.
        frame.m.graph.frozen.update(dict.fromkeys(origins - frame.m.graph.frozen.keys(), At(frame, node)))
    return List(frame.m.trail.tick(), Items((), (counts,)), "view") if type(counts) is Unknown else counts


def _iter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    source = arguments.at(0)
    if len(arguments.positional) == 2:
        return library.construct(frame, "_tracing.until", *arguments.positional)
    if type(source) is Instance and (method := attributes.special(frame, source, "__iter__", node)) is not None:
        return calls.call(frame, method, given(), node)
    if type(source) is Generator or getattr(source, "kind", "") == "iterator":
        return source
    return List(frame.m.trail.tick(), _items(frame, arguments, node), "iterator")


def _next(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, default = frame.m, arguments.get(1)

    def advance(source: Value) -> Value:
        if type(source) is Instance and (method := attributes.special(frame, source, "__next__", node)) is not None:
            return calls.call(frame, method, given(), node)
        if type(source) is Generator:
            items = iteration.remaining(frame, source, node)
            items = cast(Items, host.loaded(frame, source, CONTENTS, items, node, "the iterator"))
        else:
            items = (
                iteration.contents(frame, source, node)
                if type(source) is List
                else iteration.collect(frame, source, node)
            )
        if items.known:
            if isinstance(source, Generator | List):
                host.write(frame, source, CONTENTS, Items(items.known[1:], items.extra), node, "the iterator")
            return items.known[0]
        if not items.extra:
            return default or exceptions.fail(m, "StopIteration")
        exceptions.might_fail(m, "StopIteration")
        return iteration.any_item(m, [*items.extra, *filter(None, [default])])

    return forking.split(m, arguments.at(0), advance)


def _zip(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if arguments.more is not None:
        return List(
            m.trail.tick(),
            Items((), (Items((), (iteration.item_at(m, iteration.collect(frame, arguments.more, node), -1),)),)),
            "iterator",
        )
    columns = [
        iteration.remaining(frame, each, node) if type(each) is Generator else iteration.collect(frame, each, node)
        for each in arguments.positional
    ]
    ends = [len(each.known) for each in columns if not each.extra]
    # What has no known end is taken to be as long as what has.
    count = min(ends) if ends else min((len(each.known) for each in columns), default=0)
    rows = [Items(tuple([iteration.item_at(m, each, position) for each in columns])) for position in range(count)]
    more = (
        (Items(tuple([iteration.any_item(m, each.known[count:] + each.extra) for each in columns])),)
        if columns and not ends
        else ()
    )
    return List(m.trail.tick(), Items(tuple(rows), more), "iterator")


def _reversed(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    source = arguments.at(0)
    if type(source) is Instance and (method := attributes.special(frame, source, "__reversed__", node)) is not None:
        return calls.call(frame, method, given(), node)
    items = _items(frame, arguments, node)
    return List(
        frame.m.trail.tick(),
        Items((), items.known + items.extra) if items.extra else Items(items.known[::-1]),
        "iterator",
    )


def _sorted(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return iteration.new_collection(
        frame.m, containers.in_order(frame, _items(frame, arguments, node), arguments, node), "list"
    )


def _extreme(name: str) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        m = frame.m
        items = Items(tuple(arguments.positional)) if len(arguments.positional) > 1 else _items(frame, arguments, node)
        everything = [tensors.as_operand(frame, each, node) for each in items.known + items.extra]
        if not everything:
            return arguments.keywords.get("default") or exceptions.fail(m, "ValueError")
        kinds = set(map(scalars.kind_of, everything))
        if (
            is_none(arguments.keywords.get("key", NONE))
            and all(isinstance(each, abstract.Host | abstract.Unknown) for each in kinds)
            and not any(isinstance(each, Tensor | Items | Instance | List) for each in everything)
        ):
            kind = (
                abstract.INT
                if kinds == {abstract.INT}
                else abstract.FLOAT
                if kinds <= {abstract.INT, abstract.FLOAT}
                else abstract.UNKNOWN
            )
            if len({key_of(each) for each in everything}) == 1 and not items.extra:
                return everything[0]
            return scalars.fold(
                frame, name, min if name == "min" else max, (Items(tuple(everything), items.extra),), node, kind
            )
        ordered = containers.in_order(frame, Items(tuple(everything[: len(items.known)]), items.extra), arguments, node)
        return iteration.item_at(m, ordered, 0 if name == "min" else -1)

    return native


def _slice(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    bounds = arguments.positional[:3]
    return Slice(tuple([NONE, *bounds, NONE] if len(bounds) == 1 else [*bounds, NONE, NONE][:3]))


def _size(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    items = _items(frame, arguments, node)
    known, extra = (tuple([_count(frame, each, node) for each in part]) for part in (items.known, items.extra))
    return Items(known, extra, (), True)


def _count(frame: Frame, value: Value, node: tree.Spanned) -> Value:
    value = tensors.as_operand(frame, value, node)
    return tensors.read(frame, value, "index", node) if type(value) is Tensor else value


def _many(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """`itertools.repeat`, or for the models: any number of these."""
    count = integer_of(_count(frame, arguments.get(1, "times") or NONE, node))
    first = arguments.at(0)
    is_exact_count = count is not None and count <= frame.m.limits.unrolled_turns
    return List(
        frame.m.trail.tick(), Items((first,) * (count or 0)) if is_exact_count else Items((), (first,)), "iterator"
    )


def _set_item(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    subscripts.store(frame, arguments.at(0), arguments.at(1), arguments.at(2), node)
    return NONE


NATIVES: dict[str, Native] = {
    "list collections.deque": _collection("list"),
    "set frozenset weakref.WeakSet": _collection("set"),
    "tuple": _tuple,
    "dict": _dictionary,
    "builtins.dict.fromkeys": _from_keys,
    "len": _len,
    "range": _range,
    "iter": _iter,
    "next": _next,
    "zip": _zip,
    "reversed": _reversed,
    "sorted": _sorted,
    "min": _extreme("min"),
    "max": _extreme("max"),
    "slice": _slice,
    "torch.Size": _size,
    "itertools.repeat": _many,
    "operator.getitem": lambda frame, arguments, node: subscripts.load(frame, arguments.at(0), arguments.at(1), node),
    "operator.setitem": _set_item,
    "operator.contains": lambda frame, arguments, node: comparisons.contains(
        frame, arguments.at(1), arguments.at(0), node
    ),
}
