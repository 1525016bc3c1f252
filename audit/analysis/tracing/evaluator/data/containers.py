"""The methods of dictionaries, lists, sets and tuples."""

from __future__ import annotations

import collections
from collections.abc import Callable

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.data import comparisons, dictionaries, iteration, scalars, subscripts
from audit.analysis.tracing.evaluator.objects import calls
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    EMPTY,
    NONE,
    Arguments,
    Dict,
    Generator,
    Items,
    Known,
    List,
    Value,
    given,
    integer_of,
    is_exact,
    is_none,
    key_of,
    leaves,
)
from audit.analysis.tracing.machine import Frame
from audit.analysis.tracing.recording import host, outputs
from audit.source import tree

_TYPES: dict[str, type] = {"list": collections.deque, "set": set, "view": set, "iterator": type(iter(()))}
_SET_OPERATIONS: dict[str, Callable[[bool, bool], bool]] = {
    "union": lambda a, b: a or b,
    "intersection": lambda a, b: a and b,
    "difference": lambda a, b: a and not b,
    "symmetric_difference": lambda a, b: a != b,
}


def has_method(value: Value, name: str) -> bool:
    if name in ("__class__", "__doc__"):
        return False
    if type(value) is List:
        return hasattr(_TYPES[value.kind], name) or (value.kind == "list" and name == "sort")
    if type(value) is Items:
        return hasattr(tuple, name) or (value.is_shape and name == "numel")
    return hasattr(collections.OrderedDict, name) if type(value) is Dict else name in ("__next__", "__iter__", "close")


def _protocol(frame: Frame, receiver: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value | None:
    """The special methods, which a subclass calls by name."""
    first = arguments.at(0)
    match name:
        case "__getitem__":
            return subscripts.load(frame, receiver, first, node)
        case "__setitem__":
            subscripts.store(frame, receiver, first, arguments.at(1), node)
        case "__delitem__":
            subscripts.delete(frame, receiver, first, node)
        case "__contains__":
            return comparisons.contains(frame, first, receiver, node)
        case "__len__" | "__iter__" | "__next__":
            return frame.m.natives[f"builtins.{name.strip('_')}"](frame, given(receiver), node)
        case "__eq__":
            return comparisons.equal(frame, receiver, first, node)
        case _:
            return None
    return NONE


def of_dictionary(frame: Frame, table: Dict, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m, key = frame.m, arguments.at(0)
    if m.graphs and name in ("setdefault", "update") and not frame.module.is_model:
        positional = [outputs.keep(frame, each, node, is_result=True) for each in arguments.positional]
        keywords = {word: outputs.keep(frame, each, node) for word, each in arguments.keywords.items()}
        arguments = Arguments(positional, keywords, arguments.more, arguments.more_keywords)
    if name in ("get", "pop", "setdefault"):
        found, default = dictionaries.lookup(frame, table, key, node), arguments.get(1, "default")
        if default is None and name == "pop":
            result = exceptions.fail(m, "KeyError") if found is ABSENT else forking.present(found)
        else:
            fallback = dictionaries.in_place_of(frame, table, key, default or NONE, node)
            result = forking.mapped(m, found, lambda each: fallback if each is ABSENT else each)
        if (name == "pop" and found is not ABSENT) or (name == "setdefault" and ABSENT in leaves(found)):
            dictionaries.store(frame, table, key, ABSENT if name == "pop" else result, node)
        return result
    if name in ("keys", "values", "items"):
        return _view(frame, table, name, node)
    if name in ("update", "__init__", "copy"):
        target = dictionaries.new(frame) if name == "copy" else table
        for source in [table] if name == "copy" else arguments.positional[:1]:
            dictionaries.update(frame, target, source, node)
        dictionaries.update(frame, target, m.new_dict(arguments.keywords), node)
        if arguments.more_keywords is not None:
            dictionaries.update(frame, target, arguments.more_keywords, node)
        return target if name == "copy" else NONE
    if name in ("clear", "popitem"):
        pairs = dictionaries.entries(frame, table, node)
        is_first = getattr(arguments.get(0, "last"), "value", True) is False
        for each, _ in pairs if name == "clear" else pairs[:1] if is_first else pairs[-1:]:
            dictionaries.store(frame, table, each, ABSENT, node)
        return Items(pairs[0 if is_first else -1]) if pairs and name == "popitem" else NONE
    return _protocol(frame, table, name, arguments, node) or NONE


def _view(frame: Frame, table: Dict, name: str, node: tree.Spanned) -> Value:
    def part(key: Value, value: Value) -> Value:
        return key if name == "keys" else value if name == "values" else Items((key, value))

    items = dictionaries.as_items(frame, table, node, part)
    dictionaries.note_listing(frame, table, node)
    if not items.extra or name == "keys":
        return List(frame.m.trail.tick(), items, "view")

    def run(consumer: Frame, at: tree.Spanned, take: Callable[[Value], None]) -> None:
        dictionaries.each_entry(consumer, table, at, lambda key, value: take(part(key, value)))

    return Generator(frame.m.trail.tick(), run)


def of_sequence(
    frame: Frame, receiver: List | Items | Generator, name: str, arguments: Arguments, node: tree.Spanned
) -> Value:
    m = frame.m
    if (result := _protocol(frame, receiver, name, arguments, node)) is not None:
        return result
    if isinstance(receiver, Generator):
        return NONE
    if name == "numel" and isinstance(receiver, Items):
        return m.natives["math.prod"](frame, given(receiver), node)
    if isinstance(receiver, List) and name not in ("index", "count", "copy") and name not in _SET_OPERATIONS:
        return _change(frame, receiver, name, arguments, node)
    items = iteration.collect(frame, receiver, node)
    if name == "copy":
        return iteration.new_collection(m, items, getattr(receiver, "kind", "list"))
    if name in _SET_OPERATIONS:
        for other in arguments.positional:
            items = combine(name, items, iteration.collect(frame, other, node))
        return iteration.new_collection(m, items, "set")
    for each in (arguments.at(0), *items.known, *items.extra) if name in ("index", "count") else ():
        comparisons.decide(frame, each, node)
    matches = [comparisons.equal(frame, each, arguments.at(0), node) for each in items.known]
    if items.extra or any(type(each) is not Known for each in matches):
        return m.unknown(abstract.INT)
    found = [position for position, each in enumerate(matches) if getattr(each, "value", False)]
    return Known(len(found)) if name == "count" else Known(found[0]) if found else exceptions.fail(m, "ValueError")


def combine(operation: str, first: Items, second: Items) -> Items:
    ours, theirs = ({key_of(each): each for each in side.known} for side in (first, second))
    kept = [each for key, each in (ours | theirs).items() if _SET_OPERATIONS[operation](key in ours, key in theirs)]
    if not first.extra and not second.extra and all(map(is_exact, ours | theirs)):
        return Items(tuple(kept))
    if operation == "union":
        return Items(tuple(kept), first.extra + second.extra)
    others = second.known + second.extra if operation == "symmetric_difference" else ()
    return Items((), first.known + first.extra + others)


def _change(frame: Frame, sequence: List, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m, first = frame.m, arguments.at(0)
    if m.graphs and name in ("append", "appendleft", "add", "insert"):
        arguments = Arguments([outputs.keep(frame, each, node, is_listed=True) for each in arguments.positional])
        first = arguments.at(0)
    # Adding to a list is no use of what it holds.
    with host.unobserved(m):
        items = iteration.contents(frame, sequence, node)
    known, extra = items.known, items.extra
    result: Value = NONE
    match name:
        case "append" | "add":
            items = iteration.appended(items, Items((first,)))
        case "extend" | "update" | "__init__" | "__iadd__":
            for other in arguments.positional[: None if name == "update" else 1]:
                more = iteration.collect(frame, other, node)
                more = outputs.keep_each(frame, more, node, is_listed=True) if m.graphs else more
                items = iteration.appended(items, more)
        case "insert" | "appendleft":
            position, added = (0, first) if name == "appendleft" else (integer_of(first), arguments.at(1))
            is_exact_place = position is not None and (not extra or 0 <= position <= len(known))
            items = (
                Items((*known[:position], added, *known[position:]), extra)
                if is_exact_place
                else Items((), (*known, *extra, added))
            )
        case "pop" | "popleft":
            position = 0 if name == "popleft" else -1 if is_none(first) else integer_of(first)
            if not known and not extra:
                return exceptions.fail(m, "IndexError")
            _, result = _without_position(frame, iteration.contents(frame, sequence, node), position)
            items, _ = _without_position(frame, items, position)
        case "remove" | "discard" | "difference_update":
            gone = iteration.collect(frame, first, node).known if name == "difference_update" else (first,)
            for key in map(key_of, gone):
                position = next((index for index, each in enumerate(items.known) if key_of(each) == key), None)
                items = items if position is None else _without_position(frame, items, position)[0]
        case "clear":
            items = EMPTY
        case "reverse":
            items = Items((), known + extra) if extra else Items(known[::-1])
        case "rotate" if not extra and known and (steps := 1 if is_none(first) else integer_of(first)) is not None:
            items = Items(known[-steps % len(known) :] + known[: -steps % len(known)])
        case "sort":
            items = in_order(frame, items, arguments, node)
        case "issubset" | "issuperset" | "isdisjoint":
            other = iteration.collect(frame, first, node)
            sides = (other, items) if name == "issuperset" else (items, other)
            left = combine("intersection" if name == "isdisjoint" else "difference", *sides)
            return m.unknown(abstract.BOOL) if left.extra else Known(not left.known)
        case _:
            items = Items((), known + extra)
    if sequence.kind == "set":
        items = Items(tuple({key_of(each): each for each in items.known}.values()), items.extra)
    host.write(frame, sequence, CONTENTS, items, node)
    return result


def _without_position(frame: Frame, items: Items, position: int | None) -> tuple[Items, Value]:
    known = items.known
    if position is None or not (0 <= position < len(known) or (not items.extra and -len(known) <= position < 0)):
        return Items((), known + items.extra), iteration.any_item(frame.m, known + items.extra)
    position %= len(known)
    return Items(known[:position] + known[position + 1 :], items.extra), known[position]


def in_order(frame: Frame, items: Items, arguments: Arguments, node: tree.Spanned) -> Items:
    key = arguments.keywords.get("key", NONE)
    everything = items.known + items.extra
    ranks = [each if is_none(key) else calls.call(frame, key, given(each), node) for each in everything]
    try:
        plain = [scalars.to_python(each) for each in ranks]
        is_reversed = bool(scalars.to_python(arguments.keywords.get("reverse", NONE)))
        order = sorted(range(len(plain)), key=plain.__getitem__, reverse=is_reversed)
    except (scalars.NotConstant, TypeError):
        for each in ranks if len(everything) > 1 or items.extra else ():
            comparisons.rank(frame, each.known[0] if type(each) is Items and each.known else each, node)
        if items.extra or len(everything) == 1:
            return Items((), everything) if items.extra else items
        return Items(tuple([iteration.any_item(frame.m, everything) for _ in everything]))
    return Items((), everything) if items.extra else Items(tuple([everything[each] for each in order]))
