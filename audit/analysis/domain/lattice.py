"""Joins, widens and builds values, keeping each small enough that analysis ends."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache

from msgspec.structs import astuple, replace

from audit.analysis.domain import origins
from audit.analysis.domain.conditions import ALWAYS, Conditions
from audit.analysis.domain.values import (
    AGED,
    FRESH,
    HOST,
    NO_FIELDS,
    NONE,
    NOTHING,
    PROBABLY_SCALAR,
    SOME_RANK,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Either,
    External,
    Fields,
    Function,
    Gated,
    Generic,
    Host,
    Instance,
    Mapping,
    Maybe,
    Member,
    Method,
    Object,
    Origin,
    Partial,
    Seq,
    SliceValue,
    Suspended,
    Symbol,
    Unknown,
    Value,
    Verdict,
    Wrapped,
    options,
    plain,
)
from audit.limits import IN_FORCE, Limits

_FEW = 4


def depth_of(value: Value) -> int:
    depth: int = getattr(value, "depth", 0)
    return depth


def deepest(values: Iterable[Value]) -> int:
    """Containers of containers count for more where they branch, since there the size multiplies."""
    most = branches = 0
    for value in values:
        if (depth := getattr(value, "depth", 0)) > most:
            most = depth
        if depth > 2 and (
            type(value) is Seq or type(value) is Mapping or (type(value) is Either and _is_nested(value))
        ):
            branches += 1
    return most + min(branches - 1, 3) if branches > 1 else most


def _is_nested(value: Either) -> bool:
    return any(type(each) is Seq or type(each) is Mapping for each in value.options)


def bounded(value: Value) -> Value:
    """A value fit to go inside another. What is dropped is marked as cut."""
    depth = getattr(value, "depth", 0)
    if not depth or depth < IN_FORCE.get().value_nesting:
        return value
    return _cut_down(value, IN_FORCE.get())


@lru_cache(maxsize=64)
def _cut_down(value: Value, limits: Limits) -> Value:
    """Each target of a call stores the same large value again."""
    return _pruned(value, limits.value_nesting // 3)


def flattened(container: Value) -> Value:
    """Without the containers far inside it. What else it holds is left as it is."""
    return _flattened(container, IN_FORCE.get().value_nesting // 4)


def _flattened(value: Value, levels: int) -> Value:
    if depth_of(value) <= levels or type(value) not in (Seq, Mapping, Either):
        return value
    if type(value) is Either:
        return join_all([_flattened(each, levels) for each in value.options])
    if levels <= 0:
        return _dropped(value)
    if type(value) is Mapping:
        entries = {key: _flattened(each, levels - 1) for key, each in value.entries.items()}
        return mapping(entries, value.key, _flattened(value.rest, levels - 1))
    assert type(value) is Seq
    if value.items is None:
        return many(value.kind, _flattened(value.rest, levels - 1), value.filled)
    return sequence(value.kind, [_flattened(each, levels - 1) for each in value.items], value.names)


def _pruned(value: Value, levels: int) -> Value:
    """Well below the bound, so that a value that grows in a loop soon repeats itself."""
    if depth_of(value) <= levels:
        return value
    if type(value) is Symbol:
        return symbol(value.owner, value.path, _pruned(value.value, levels))
    if type(value) is Either:
        return join_all([_pruned(each, levels) for each in value.options])
    if type(value) is Maybe:
        return maybe(_pruned(value.inner, levels))
    below = levels - 1
    if type(value) is Instance:
        fields = {**(value.born or {}), **value.fields}
        lost = {name: _pruned(each, below) for name, each in fields.items() if levels > 0 and is_hazard(each)}
        if levels <= 0 and any(map(is_hazard, fields.values())):
            return origins.cut("value_nesting")
        return with_fields(Instance(value.cls, value.exact), {name: maybe(each) for name, each in lost.items()})
    if levels <= 0:
        return _dropped(value)
    if type(value) is Function:
        return function(value, {name: _pruned(each, below) for name, each in value.closure.items()})
    if type(value) is Seq:
        if value.items is None or not (value.names or value.kind == "tuple"):
            return many(value.kind, _pruned(element_of(value), below))
        return sequence(value.kind, [_pruned(each, below) for each in value.items], value.names)
    if type(value) is Mapping:
        entries = {key: _pruned(each, below) for key, each in value.entries.items()}
        return mapping(entries, _pruned(value.key, below), _pruned(value.rest, below))
    if type(value) is Partial:
        named = {name: _pruned(each, below) for name, each in value.keywords.items()}
        return partial(_pruned(value.function, below), [_pruned(each, below) for each in value.positional], named)
    if isinstance(value, Wrapped) and all(depth_of(each) <= below for each in astuple(value)[2:]):
        inner = _pruned(value.inner, below)
        return replace(value, inner=inner, depth=levels)
    return origins.cut("value_nesting")


def _dropped(value: Value) -> Value:
    """A list or a table of host data stays one, so that it is seen to be filled."""
    if is_hazard(value) or (type(value) is Seq and value.kind == "tuple" and any(map(_is_list, value.items or ()))):
        return origins.cut("value_nesting")
    if type(value) is Mapping:
        return Mapping(NO_FIELDS, UNKNOWN, UNKNOWN, 1)
    if type(value) is Seq and value.kind == "tuple" and value.items == ():
        # It may be the shape of a scalar.
        return value
    return many("list", UNKNOWN) if _is_list(value) else UNKNOWN


def _is_list(value: Value) -> bool:
    return type(value) is Seq and value.kind == "list"


def is_hazard(value: Value) -> bool:
    """Whether forgetting it could hide a site: it is, or it holds, a GPU's array or something that runs code."""
    if type(value) is Array:
        return value.place != HOST
    if type(value) is Unknown:
        return value.origin is Origin.CUT
    if type(value) is Either:
        return any(map(is_hazard, value.options))
    if type(value) is Seq:
        return any(map(is_hazard, value.items or (value.rest,)))
    if type(value) is SliceValue:
        return any(map(is_hazard, value.bounds))
    if type(value) is Mapping:
        return any(map(is_hazard, (value.rest, *value.entries.values())))
    if type(value) is Symbol or type(value) is Gated or type(value) is Maybe:
        return is_hazard(plain(surely(value)))
    return isinstance(value, Instance | Function | Partial | Class | Wrapped | Method | Suspended | External | Object)


def sequence(kind: str, items: Sequence[Value], names: tuple[str, ...] = ()) -> Seq:
    limits = IN_FORCE.get()
    # A pair may be a dictionary's key and value, which must stay apart.
    if len(items) > limits.exact_items and len(items) != 2 and not names and are_alike(items):
        return many(kind, join_all(items), True)
    depth = deepest(items)
    if depth >= limits.value_nesting:
        items = [bounded(item) for item in items]
        depth = deepest(items)
    return Seq(kind, tuple(items), NOTHING, names, depth + 1)


def are_alike(items: Sequence[Value]) -> bool:
    """Whether any one of them says as much as each does. An array among other things would become a mere chance."""
    found = [option for item in items for option in options(plain(item)) if option != NONE]
    kinds = {(each.library, each.place == HOST) if type(each) is Array else type(each) for each in found}
    return len(kinds) <= 1 or not any(map(is_hazard, items)) or kinds <= {Instance, Object, Function, Partial, Class}


def many(kind: str, element: Value, filled: bool = False) -> Seq:
    element = bounded(element)
    return Seq(kind, None, element, (), depth_of(element) + 1, filled)


def mapping(entries: dict[Value, Value], key: Value = NOTHING, rest: Value = NOTHING) -> Mapping:
    if len(entries) > IN_FORCE.get().exact_keys:
        harmless = {name: value for name, value in entries.items() if not is_hazard(value) and not is_mutable(value)}
        key, rest = join_all([key, *map(widen, harmless)]), join_all([rest, *map(widen, harmless.values())])
        entries = {name: value for name, value in entries.items() if name not in harmless}
    fields = Fields({name: bounded(value) for name, value in entries.items()}) if entries else NO_FIELDS
    key, rest = bounded(key), bounded(rest)
    return Mapping(fields, key, rest, deepest([key, rest, *fields.values()]) + 1)


def is_mutable(value: Value) -> bool:
    return type(value) is Mapping or (type(value) is Seq and value.kind != "tuple")


def partial(callee: Value, positional: Sequence[Value], keywords: dict[str, Value]) -> Partial:
    callee, kept = bounded(callee), tuple([bounded(each) for each in positional])
    named = Fields({name: bounded(value) for name, value in keywords.items()}) if keywords else NO_FIELDS
    return Partial(callee, kept, named, deepest([callee, *kept, *named.values()]) + 1)


def bound(callee: Value, receiver: Value) -> Partial:
    # A receiver is never cut down here: its fields are what the method works on.
    return Partial(callee, (receiver,), NO_FIELDS, max(depth_of(callee), depth_of(receiver)) + 1)


def function(base: Function, closure: dict[str, Value]) -> Function:
    fields = Fields({name: bounded(value) for name, value in closure.items()})
    return Function(base.definition, fields, deepest(fields.values()) + 1)


def symbol(owner: str, path: str, value: Value) -> Symbol:
    value = plain(value)
    return Symbol(owner, path, value, depth_of(value))


def relabel(old: Value, new: Value) -> Value:
    """`new`, as more or less knowledge of the very object that `old` is."""
    if type(old) is Symbol:
        return symbol(old.owner, old.path, new)
    return gated(new, old.path) if type(old) is Gated else new


def gated(inner: Value, path: tuple[str, ...] = ()) -> Gated:
    inner = plain(inner)
    return Gated(inner, path, depth_of(inner) + 1)


def with_fields(instance: Instance, changes: dict[str, Value]) -> Instance:
    fields, depth = Fields(instance.fields), instance.depth
    for name, value in changes.items():
        fields[name] = value = bounded(value)
        depth = max(depth, depth_of(value) + 1)
    return replace(instance, fields=fields, depth=depth)


def element_of(value: Seq) -> Value:
    return value.rest if value.items is None else join_all(value.items)


def values_of(value: Mapping) -> Value:
    return join_all([*value.entries.values(), value.rest])


def keys_of(value: Mapping) -> Value:
    return join_all([*value.entries, value.key])


def known(value: Value) -> Value:
    """An empty container may have been filled through an alias."""
    return UNKNOWN if value is NOTHING else value


def widen(value: Value) -> Value:
    """Forget what could change or decide a branch: constants, lengths and conditions."""
    if type(value) is Const:
        return UNKNOWN if value.type in ("none", "ellipsis") else STR if value.type == "text" else Host(value.type)
    if type(value) is Either:
        return join_all([widen(option) for option in value.options])
    if type(value) is Symbol:
        return value if type(value.value) is Instance else widen(value.value)
    if type(value) is Member:
        return Instance(value.cls, True)
    if type(value) is Unknown and value.truth is not None:
        return origins.strongest(value)
    if type(value) is Seq:
        if value.items is None or value.kind in ("list", "set"):
            return many(value.kind, widen(element_of(value)))
        return sequence(value.kind, [widen(item) for item in value.items], value.names)
    if type(value) is Mapping:
        entries = {key: widen(each) for key, each in value.entries.items()}
        return mapping(entries, join(value.key, STR), widen(value.rest))
    return value


def loosen(value: Value) -> Value:
    """Widen, but keep None where it is one option among others."""
    if type(value) is Either:
        return join_all([option if option == NONE else widen(option) for option in value.options])
    return widen(value)


def is_empty(value: Value) -> bool:
    if type(value) is Seq:
        return value.items == ()
    return type(value) is Mapping and not value.entries and value.key is NOTHING


def stored(value: Value) -> Value:
    """A value that others can now reach, and so change."""
    value = aged(value)
    return widen(value) if is_empty(value) and getattr(value, "kind", "") != "tuple" else value


def maybe(value: Value) -> Maybe:
    if type(value) is Maybe:
        return value
    inner = bounded(loosen(value))
    return Maybe(inner, depth_of(inner) + 1)


def surely(value: Value) -> Value:
    return value.inner if type(value) is Maybe else value


def aged(value: Value) -> Value:
    """The same value some time later, when its methods may have run."""
    if type(value) is Instance:
        if value.age != FRESH and not value.fields:
            return value
        if value.age == FRESH:
            exact = value.exact and not value.stands_for_subclasses
            return Instance(value.cls, exact, AGED, NO_FIELDS, value.fields, value.depth)
        return replace(value, fields=Fields({name: maybe(each) for name, each in value.fields.items()}))
    if not depth_of(value):
        return value
    if type(value) is Either:
        return replace(value, options=tuple([aged(option) for option in value.options]))
    if type(value) is Seq:
        return replace(value, items=value.items and tuple([aged(item) for item in value.items]), rest=aged(value.rest))
    if type(value) is Mapping:
        return mapping({key: aged(each) for key, each in value.entries.items()}, value.key, aged(value.rest))
    if type(value) is Partial:
        return replace(value, positional=tuple([aged(each) for each in value.positional]))
    return value


def join(a: Value, b: Value) -> Value:
    if a is b or b is NOTHING or a == b:
        return a
    return b if a is NOTHING else join_all((a, b))


def join_all(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return plain(values[0])
    if len(values) == 2 and values[0] is values[1]:
        return plain(values[0])
    groups: dict[Hashable, Value] = {}
    # The many targets of one call mostly give the same few values.
    for value in dict.fromkeys(values) if len(values) > _FEW else values:
        if type(value) is Symbol or type(value) is Gated:
            value = plain(value)
        for option in value.options if type(value) is Either else (value,):
            if option is not NOTHING:
                family = _family(option)
                groups[family] = _merge(groups[family], option) if family in groups else option
    if len(groups) > 1:
        if Unknown in groups:
            unknown = groups[Unknown]
            groups = {key: each for key, each in groups.items() if type(each) is not Const and type(each) is not Host}
            groups[Unknown] = replace(unknown, truth=None) if type(unknown) is Unknown else unknown
        elif len(groups) > (most := IN_FORCE.get().strings) or "str" in groups:
            strings = [key for key in groups if type(key) is Const]
            if len(strings) > most or "str" in groups:
                groups = {key: each for key, each in groups.items() if type(key) is not Const} | {"str": STR}
    return _either(tuple(groups.values()), ())


def _either(found: tuple[Value, ...], conditions: tuple[int, ...]) -> Value:
    if len(found) <= 1:
        return found[0] if found else NOTHING
    if len(found) > IN_FORCE.get().options and len(fewer := _one_per_method(found)) < len(found):
        return _either(fewer, ())
    return Either(found, conditions, deepest(found))


def _one_per_method(found: tuple[Value, ...]) -> tuple[Value, ...]:
    merged: dict[Hashable, Value] = {}
    for each in found:
        if type(each) is Partial and len(each.positional) == 1 and not each.keywords:
            key = each.function, _family(plain(each.positional[0]))
            before = merged.get(key)
            merged[key] = (
                bound(each.function, join(before.positional[0], each.positional[0]))
                if type(before) is Partial
                else each
            )
        else:
            merged[each] = each
    return tuple(merged.values())


def _family(value: Value) -> Hashable:
    """Values of one family merge into one; others stay apart as options."""
    if type(value) is Const:
        return value if value.type in ("str", "text") else value.type
    if type(value) is Host:
        return value.type
    if type(value) is Array:
        return Array, value.library, value.place, value.dtype == "bool", value.rank == 0
    if type(value) is Seq:
        return Seq, value.kind, value.items and value.kind == "tuple" and len(value.items)
    if type(value) is Instance:
        return Instance, value.cls
    if type(value) is Function:
        return value.definition
    if type(value) is Verdict:
        return Verdict, value.supported
    return type(value) if type(value) in (Unknown, Mapping, SliceValue, Generic) else value


def _merge(a: Value, b: Value) -> Value:
    if a is b or a == b:
        return a
    if type(a) is Const or type(a) is Host:
        return Host(a.type)
    if type(a) is Array and type(b) is Array:
        return merge_arrays(a, b)
    if type(a) is Seq and type(b) is Seq:
        if a.items is not None and b.items is not None and len(a.items) == len(b.items):
            return sequence(a.kind, [join(*pair) for pair in zip(a.items, b.items, strict=True)], a.names)
        return many(a.kind, join(element_of(a), element_of(b)), all(each.items or each.filled for each in (a, b)))
    if type(a) is Mapping and type(b) is Mapping:
        # A key that only one side has may be absent, which an open `key` says.
        partly = a.entries.keys() != b.entries.keys()
        key = join_all([a.key, b.key, STR if partly else NOTHING])
        return mapping(_merge_fields(a.entries, b.entries, loosen), key, join(a.rest, b.rest))
    if type(a) is Instance and type(b) is Instance:
        return _merge_instances(a, b)
    if type(a) is Function and type(b) is Function:
        return function(a, _merge_fields(a.closure, b.closure, widen))
    if type(a) is Verdict and type(b) is Verdict:
        return Verdict(a.supported, tuple(dict.fromkeys(a.reasons + b.reasons)))
    if type(a) is Unknown and type(b) is Unknown:
        origin, source = max((a.origin, a.source), (b.origin, b.source))
        return Unknown(a.truth if a.truth == b.truth else None, a.hint if a.hint == b.hint else "", origin, source)
    if type(a) is SliceValue and type(b) is SliceValue:
        bounds = map(join, a.bounds, b.bounds)
        return SliceValue(tuple([each if is_hazard(each) else UNKNOWN for each in bounds]))
    return UNKNOWN


def merge_arrays(a: Array, b: Array) -> Array:
    """Of one library and place. Unlike a join, it does not keep a scalar apart."""
    ranks = {a.rank, b.rank}
    rank = None if None in ranks else PROBABLY_SCALAR if ranks & {0, PROBABLY_SCALAR} else SOME_RANK
    rank = a.rank if a.rank == b.rank else rank
    dtype, reads = a.dtype if a.dtype == b.dtype else "", a.reads_in_backward or b.reads_in_backward
    pinned = a.pinned and b.pinned
    return Array(a.library, a.place, dtype, rank, pinned, reads, max(a.cut, b.cut))


def _merge_fields(a: Fields, b: Fields, one_sided: Callable[[Value], Value]) -> Fields:
    merged = Fields({name: _join_field(value, b[name]) if name in b else one_sided(value) for name, value in a.items()})
    merged.update({name: one_sided(value) for name, value in b.items() if name not in a})
    return merged


def _join_field(a: Value, b: Value) -> Value:
    if a is not b and (type(a) is Maybe or type(b) is Maybe):
        return maybe(join(surely(a), surely(b)))
    return join(a, b)


def _merge_instances(a: Instance, b: Instance) -> Value:
    if (a.age == FRESH) != (b.age == FRESH):
        return join(aged(a), aged(b))
    is_outline = a.is_outline or b.is_outline or (a.born is None) != (b.born is None)
    born = a.born
    if a.born != b.born:
        born = _merge_fields(a.born or NO_FIELDS, b.born or NO_FIELDS, maybe if is_outline else widen)
        if is_outline:
            born = Fields({name: value for name, value in born.items() if is_hazard(value)})
    # On the other path the field keeps its earlier value, or the class's.
    fields = _merge_fields(a.fields, b.fields, maybe)
    depth = max(deepest(fields.values()) + 1, a.depth, b.depth)
    return Instance(a.cls, a.exact and b.exact, a.age, fields, born, depth, is_outline, a.stands_for_subclasses)


def choose(logic: Conditions, alternatives: Sequence[tuple[Value, int]]) -> Value:
    """Join the values of several paths, remembering the shared part of each path's condition."""
    label = alternatives[0][0] if alternatives else NOTHING
    if type(label) is Symbol and all(type(each) is Symbol and each.path == label.path for each, _ in alternatives):
        return relabel(label, choose(logic, [(plain(value), when) for value, when in alternatives]))
    if not any(logic.is_shared[when] or (type(value) is Either and value.conditions) for value, when in alternatives):
        first = alternatives[0][0] if alternatives else NOTHING
        if all(value is first for value, when in alternatives if when):
            return first
        return join_all([value for value, when in alternatives if when])
    live = [(value, logic.may(when)) for value, when in alternatives if when]
    if live and all(value == live[0][0] for value, _ in live):
        return live[0][0]
    if (built := _choose_fields(logic, live)) is not None:
        return built
    groups: dict[Hashable, tuple[Value, int]] = {}
    for value, path in live:
        for option, condition in cases(plain(value)):
            if option is not NOTHING and (when := logic.both(path, condition)):
                apart = type(option) is Const or type(option) is Unknown or is_empty(option)
                family = option if apart else _family(option)
                if family in groups:
                    option, when = _merge(groups[family][0], option), logic.either(groups[family][1], when)
                groups[family] = option, when
    found, conditions = [each for each, _ in groups.values()], tuple([when for _, when in groups.values()])
    return join_all(found) if len(set(conditions)) <= 1 else _either(tuple(found), conditions)


def _choose_fields(logic: Conditions, live: list[tuple[Value, int]]) -> Value | None:
    """Keep the conditions under which a constructor sets each field."""
    built = [(value, when) for value, when in live if type(value) is Instance and value.age == FRESH]
    merged = join_all([value for value, _ in built]) if built and len(built) == len(live) else None
    if type(merged) is not Instance:
        return None
    everywhere = [
        name
        for name, field in merged.fields.items()
        if surely(field) is field and all(name in value.fields for value, _ in built)
    ]
    chosen = {name: choose(logic, [(value.fields[name], when) for value, when in built]) for name in everywhere}
    return with_fields(merged, chosen)


def cases(value: Value) -> Iterable[tuple[Value, int]]:
    if type(value) is not Either:
        return ((value, ALWAYS),)
    return zip(value.options, value.conditions or (ALWAYS,) * len(value.options), strict=True)


def keep(value: Value, wanted: Callable[[Value], Value]) -> Value:
    """Map each option, dropping those that become NOTHING, and keep their conditions."""
    if type(value) is not Either:
        return wanted(value)
    pairs = [(part, when) for option, when in cases(value) for part in options(wanted(option)) if part is not NOTHING]
    found = tuple([option for option, _ in pairs])
    return _either(found, tuple([when for _, when in pairs])) if value.conditions else join_all(found)


def outdated(logic: Conditions, value: Value) -> Value:
    """An answer to "is a stream capturing?" that was stored earlier says nothing about now."""
    if type(value) is not Either or not value.conditions:
        return value
    return choose(logic, [(option, logic.forget_capturing(when)) for option, when in cases(value)])
