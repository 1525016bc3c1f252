"""The methods of lists, sets and dictionaries."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import (
    are_alike,
    element_of,
    join,
    join_all,
    keep,
    keys_of,
    known,
    many,
    mapping,
    sequence,
    stored,
    values_of,
    widen,
)
from audit.analysis.domain.placement import arrays_in, doubted
from audit.analysis.domain.values import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    Array,
    Const,
    Either,
    Mapping,
    Member,
    Seq,
    Value,
    const,
    options,
    plain,
)
from audit.analysis.engine.calling import calls, library_calls
from audit.analysis.engine.syntax import assignment, iteration, operators, special_methods
from audit.analysis.library.index import MODULE
from audit.analysis.state.frame import Frame
from audit.source import tree

CELL = "cell"
"""The kind of a sequence that stands for a queue or a context variable."""
_SAME_KIND = frozenset({"copy", "union", "intersection", "difference"})


def _is_key(value: Value) -> bool:
    return (type(value) is Const and value.type != "text") or type(value) is Member


def lookup(table: Mapping, key: Value) -> Value:
    keys = options(key)
    if all(map(_is_key, keys)):
        return known(join_all([table.entries.get(each) or _other_entry(table) for each in keys]))
    return known(values_of(table))


def _other_entry(table: Mapping) -> Value:
    """Totals and settings start as plain values and may end as arrays. In other mixtures an array is only a chance."""
    kinds = {widen(each) for each in options(table.rest) if type(each) is not Array}
    are_totals = not table.entries and kinds <= {FLOAT, INT, BOOL, STR}
    return table.rest if are_totals else doubted(table.rest)


def _overwritten(entry: Value, value: Value, are_settings: bool) -> Value:
    """Under a computed key, an array replaces an array. Among settings, it may also replace what it is like."""
    kinds = (INT, FLOAT, BOOL) if type(value) is Array and value.dtype == "bool" else (INT, FLOAT)
    is_alike = arrays_in(entry) or (are_settings and widen(entry) in kinds)
    return join(entry, value) if is_alike else doubted(join(entry, value))


def with_item(base: Value, index: Value, value: Value, *, keep_fresh: bool = False, is_lasting: bool = False) -> Value:
    """`is_lasting` says that it is a global or a field. A local dictionary is mostly a call's arguments."""
    value = value if keep_fresh else stored(value)

    def change(target: Value) -> Value:
        if type(target) is Mapping:
            if _is_key(index):
                return mapping({**target.entries, index: value}, target.key, target.rest)
            if type(index) is Either and all(map(_is_key, index.options)):
                return join_all(
                    [mapping({**target.entries, key: value}, target.key, target.rest) for key in index.options]
                )
            are_settings = is_lasting and not any(map(arrays_in, target.entries.values()))
            entries = {key: _overwritten(each, value, are_settings) for key, each in target.entries.items()}
            return mapping(entries, join(target.key, widen(index)), join(target.rest, value))
        if type(target) is not Seq:
            return target
        if target.items and type(index) is Const and type(index.value) is int and 0 <= index.value < len(target.items):
            return sequence(target.kind, [*target.items[: index.value], value, *target.items[index.value + 1 :]])
        return many(target.kind, join(element_of(target), value))

    return keep(base, change)


def _change(frame: Frame, arguments: Arguments, changed: Value) -> Value:
    if arguments.receiver is not None:
        assignment.update(frame, arguments.receiver, changed)
    return NONE


def _gives_itself(frame: Frame, name: str) -> bool:
    """Or a container like itself. It may be one of layers."""
    member = frame.session.index.member(MODULE, name)
    return name in _SAME_KIND or (member is not None and member[1].returns == "self")


def call_sequence_method(frame: Frame, items: Seq, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if items.names and items.items and name in ("_asdict", "_replace"):
        held = dict(zip(items.names, items.items, strict=True))
        held |= {key: stored(plain(each)) for key, each in arguments.keywords.items() if key in held}
        if name == "_asdict":
            return mapping({const(key): each for key, each in held.items()})
        return sequence(items.kind, list(held.values()), items.names)
    if items.kind == CELL and name.startswith("get"):
        # Code that is out of sight may put things there too.
        return join_all([element_of(items), arguments.get(0) or UNKNOWN, UNKNOWN])
    if name in ("add", "discard", "remove", "index", "count"):
        special_methods.use_as_key(frame, arguments.at(0), node)
    if name in ("append", "appendleft", "add", "insert", "add_module", "put", "put_nowait", "set"):
        added = stored(arguments.at(1 if name in ("insert", "add_module") else 0))
        if (
            name == "append"
            and items.items is not None
            and (len(items.items) < frame.session.limits.built_items or not are_alike([*items.items, added]))
        ):
            return _change(frame, arguments, sequence(items.kind, [*items.items, added]))
        return _change(frame, arguments, many(items.kind, join(element_of(items), added), filled=True))
    if name in ("extend", "update", "extendleft"):
        added = stored(iteration.element(frame, arguments.at(0), node))
        return _change(frame, arguments, many(items.kind, join(element_of(items), added)))
    if name in ("index", "count", "remove"):
        if items.kind != "set":
            library_calls.read(frame, arguments.at(0), "bool", node, arguments.node(0))
            operators.compare_objects(frame, "==", arguments.at(0), element_of(items), node)
        if name != "remove":
            return INT
    if name == "sort":
        order(frame, element_of(items), arguments, node)
    if name in ("pop", "popleft", "remove", "discard", "clear", "sort", "reverse"):
        _change(frame, arguments, many(items.kind, element_of(items)))
        return known(element_of(items)) if name.startswith("pop") else NONE
    if _gives_itself(frame, name):
        return items
    if name == "numel":
        return INT
    return BOOL if name.startswith("is") else many("iterator", element_of(items)) if name == "children" else UNKNOWN


def call_mapping_method(frame: Frame, table: Mapping, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    if name in ("get", "pop", "setdefault"):
        key, default = arguments.at(0), arguments.get(1, "default") or (NOTHING if name == "pop" else NONE)
        if not _is_key(key):
            special_methods.use_as_key(frame, key, node)
            found = join(known(values_of(table)), default)
        elif table.key is NOTHING:
            found = table.entries.get(key, default)
        else:
            found = join(table.entries.get(key) or known(_other_entry(table)), default)
        if name == "setdefault":
            _change(frame, arguments, with_item(table, key, found if _is_key(key) else default))
        elif name == "pop":
            entries = {each: value for each, value in table.entries.items() if each != key}
            _change(frame, arguments, mapping(entries, table.key, table.rest) if _is_key(key) else widen(table))
        return known(found)
    if name == "items":
        return many("iterator", sequence("tuple", [known(keys_of(table)), known(values_of(table))]))
    if name in ("keys", "values"):
        return many("iterator", keys_of(table) if name == "keys" else values_of(table))
    if name == "most_common":
        order(frame, values_of(table), given(receiver=arguments.receiver), node)
        return many("list", sequence("tuple", [known(keys_of(table)), known(values_of(table))]))
    if name == "update":
        return _change(frame, arguments, merged(frame, table, arguments, node))
    if name in ("clear", "popitem", "move_to_end"):
        _change(frame, arguments, widen(table))
        return sequence("tuple", [known(keys_of(table)), known(values_of(table))]) if name == "popitem" else NONE
    if (held := table.entries.get(const(name))) is not None and not hasattr(dict, name):
        return calls.call(frame, held, arguments, node, name)
    return table if _gives_itself(frame, name) else UNKNOWN


def merged(frame: Frame, table: Mapping, arguments: Arguments, node: tree.Spanned) -> Value:
    """`table` after `update(...)`, which takes what `dict(...)` takes."""
    result: Value = table
    other = arguments.get(0)
    if type(other) is Mapping:
        if other.key is not NOTHING:
            result = with_item(result, other.key, other.rest)
        for key, value in other.entries.items():
            result = with_item(result, key, value)
    elif other is not None:
        pair = iteration.items(frame, iteration.element(frame, other, node))
        result = with_item(result, *(pair if pair and len(pair) == 2 else (UNKNOWN, UNKNOWN)))
    for name, value in arguments.keywords.items():
        result = with_item(result, const(name), value)
    return result if arguments.more_keywords is None else with_item(result, UNKNOWN, UNKNOWN)


def order(frame: Frame, item: Value, arguments: Arguments, node: tree.Spanned) -> None:
    """Sorting asks for the truth of comparisons."""
    key = arguments.keyword("key")
    compared = item if key in (None, NONE) else calls.call(frame, key or NONE, given(item), node)
    special_methods.call_aside(frame, compared, operators.ORDERING_METHODS, node, compared)
    first = items[0] if (items := iteration.items(frame, compared)) else compared
    operators.compare_objects(frame, "<", plain(first), plain(first), node)
    library_calls.read(frame, first, "bool", node, arguments.node(0))
