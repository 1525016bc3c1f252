"""Looks up, stores and lists the entries of a dictionary, whose keys may be unknown."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.data import comparisons, iteration, subscripts
from audit.analysis.tracing.evaluator.lookup import names, registries
from audit.analysis.tracing.evaluator.objects import attributes, calls, unknowns
from audit.analysis.tracing.evaluator.syntax import conditions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    OTHER_KEYS,
    SETTING_SOURCES,
    Bound,
    Choice,
    Class,
    Dict,
    Function,
    Holder,
    Instance,
    Items,
    Known,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    is_exact,
    key_of,
    leaves,
    origins_of,
    with_origins,
)
from audit.analysis.tracing.machine import At, Frame, Machine
from audit.analysis.tracing.recording import host, structure, work
from audit.source import tree


def new(frame: Frame, *, is_empty: bool = False) -> Dict:
    table = frame.m.new_dict()
    if table.born < 0:
        table.is_registry = is_empty or frame.module.is_project
        table.home = next((each.module for each in frame.stack() if not each.module.is_model), None)
    return table


def _holder(table: Dict) -> Holder:
    return table.owner if isinstance(table.owner, Instance | Function | Tensor) else table


def _hashed(frame: Frame, key: Value, node: tree.Spanned) -> Hashable:
    if frame.m.graph is not None and type(key) is Instance:
        method = attributes.special(frame, key, "__hash__", node)
        if type(method) is Bound and type(method.function) is Function and method.function.module.is_project:
            calls.call(frame, method, given(), node)
    return key_of(key)


def lookup(frame: Frame, table: Dict, key: Value, node: tree.Spanned) -> Value:
    """ABSENT, or a choice that has it, where there may be no such key."""
    m = frame.m
    if type(key) is Choice and (setting := _as_one_setting(m, key)) is not None and _is_by_name(table):
        return _by_other_keys(frame, table, setting, key_of(setting), node, key)
    if type(key) is Choice:
        return forking.mapped(m, key, lambda each: lookup(frame, table, each, node))
    spelled = _hashed(frame, key, node)
    origins = origins_of(key) | host.sources(m, key)
    m.decide_by(origins, node)
    found = table.cells.get(spelled)
    if found is None and table.is_registry:
        registries.fill_table(m, table, key)
        found = table.cells.get(spelled)
    if found is None:
        if m.graph is not None:
            m.graph.missed.add((table, spelled))
        return _by_other_keys(frame, table, key, spelled, node)
    found = names.read_cell(frame, found) if type(found) is Unknown else m.resolve(found)
    if m.graphs and not is_exact(spelled) and ABSENT in leaves(found):
        # Where nothing was stored under it, it may be equal to an earlier key, as when a graph is captured on a miss.
        earlier = _by_other_keys(frame, table, key, spelled, node)
        found = m.resolve(forking.mapped(m, found, lambda each: earlier if each is ABSENT else each))
    if m.graph is not None and type(found) is not Known and origins:
        work.freeze(m.graph, At(frame, node), origins)
    return with_origins(host.loaded(frame, _holder(table), spelled, found, node), origins) if m.graphs else found


def _as_one_setting(m: Machine, key: Choice) -> Unknown | None:
    """With one test for each entry, a finding can say which entry leads to it."""
    unknown = [each for each in leaves(m.resolve(key)) if type(each) is Unknown and _is_name(each)]
    spelt = [m.spellings[each.token] for each in unknown if each.token in m.spellings]
    if not spelt or not any(each.source in SETTING_SOURCES for each in unknown):
        return None
    setting = Unknown(m.token_of("setting", key), source=Source.SETTING, origins=origins_of(key))
    m.spellings[setting.token] = spelt[0]
    return setting


def _is_by_name(table: Dict) -> bool:
    return table.born < 0 and bool(table.cells) and all(type(key) is str for key in table.cells)


def in_place_of(
    frame: Frame, table: Dict, key: Value, default: Value, node: tree.Spanned, *, is_miss: bool = False
) -> Value:
    return host.in_place_of(frame, _holder(table), key_of(key), default, node, is_miss=is_miss)


def _by_other_keys(
    frame: Frame, table: Dict, key: Value, spelled: Hashable, node: tree.Spanned, among: Choice | None = None
) -> Value:
    """The key is one of `among`, if that is given."""
    m = frame.m
    found, is_known = ABSENT, is_exact(spelled)
    if (rest := table.cells.get(OTHER_KEYS)) is not None:
        rest = forking.present(rest)
        value = unknowns.derive(m, rest, "item", key) if type(rest) is Unknown else rest
        has = conditions.undecided(m, m.token_of("has", rest, key), rest)
        found = forking.mapped(m, has, lambda each: value if getattr(each, "value", False) else ABSENT)
    elif table.is_registry and not is_known and _is_name(key):
        # The summaries know what the project's own modules register.
        holds_code = all(isinstance(each, Function | Class) for each in table.cells.values())
        is_own = holds_code and table.home is not None and table.home.is_project
        found = Choice(m.tests.fresh(), m.unknown(source=Source.OUTSIDE if is_own else Source.UNSEEN), ABSENT)
    for other, value in reversed(list(table.cells.items())):
        if other not in (OTHER_KEYS, spelled) and not (is_known and is_exact(other)):
            listed = table.keys.get(other) or Known(other)
            answers = leaves(comparisons.equal(frame, among, listed, node)) if among else ()
            if answers and not any(getattr(each, "value", False) for each in answers):
                continue
            same = comparisons.equal(frame, key, listed, node)
            found = forking.mapped(m, same, lambda each, a=value, b=found: a if getattr(each, "value", False) else b)  # type: ignore[misc]
    return found


def _is_name(key: Value) -> bool:
    """Only for an unknown name can a module that was not read have registered something."""
    return type(key) is Unknown and key.kind in (abstract.UNKNOWN, abstract.STR)


def store(frame: Frame, table: Dict, key: Value, value: Value, node: tree.Spanned) -> None:
    if type(key) is Choice:
        forking.split(frame.m, key, lambda each: store(frame, table, each, value, node) or NONE)  # type: ignore[func-returns-value]
        return
    spelled = _hashed(frame, key, node)
    if spelled not in table.keys:
        table.keys[spelled] = Known(key.value) if type(key) is Known else key
    if type(key) is Unknown and _is_name(key) and key.source in SETTING_SOURCES:
        _replace_defaults(frame, table, key, value, node)
    host.write(frame, _holder(table), spelled, value, node)
    graph = frame.m.graph
    if graph is not None and (table, structure.KEYS) in origins_of(key) and (table, spelled) in graph.stores:
        graph.stores[table, spelled].appends = True


def _replace_defaults(frame: Frame, table: Dict, key: Unknown, value: Value, node: tree.Spanned) -> None:
    """A name from a file of settings may be that of any constant in the table."""
    for spelled, before in list(table.cells.items()):
        if type(spelled) is str and type(before) is Known:
            either = Choice(frame.m.token_of("names", key, Known(spelled)), value, before)
            host.write(frame, _holder(table), spelled, either, node)


def store_pair(frame: Frame, table: Dict, pair: Value, node: tree.Spanned) -> None:
    items = iteration.collect(frame, pair, node)
    store(frame, table, iteration.item_at(frame.m, items, 0), iteration.item_at(frame.m, items, 1), node)


def entries(frame: Frame, mapping: Value, node: tree.Spanned) -> list[tuple[Value, Value]]:
    """Of anything that `**` takes. The value of a key that may not be there is a choice with ABSENT."""
    m = frame.m
    if type(mapping) is Choice:
        merged = m.new_dict()
        forking.split(m, forking.usable(mapping), lambda each: update(frame, merged, each, node) or NONE)  # type: ignore[func-returns-value]
        mapping = merged
    if type(mapping) is Instance and type(mapping.inner) is Dict:
        mapping = mapping.inner
    if type(mapping) is Instance and attributes.special(frame, mapping, "keys", node) is not None:
        keys = iteration.collect(frame, calls.call_method(frame, mapping, "keys", given(), node), node)
        return [(key, subscripts.load(frame, mapping, key, node)) for key in keys.known + keys.extra]
    if type(mapping) is not Dict:
        rest = mapping if type(mapping) is Unknown else unknowns.unseen(m)
        return [(Unknown(0, abstract.STR, rest.source), rest)]
    found = []
    for spelled, held in list(mapping.cells.items()):
        if (value := m.resolve(held)) is not ABSENT:
            key = Unknown(0, abstract.STR) if spelled == OTHER_KEYS else mapping.keys.get(spelled) or Known(spelled)
            found.append((key, host.loaded(frame, _holder(mapping), spelled, value, node) if m.graphs else value))
    return found


def note_listing(frame: Frame, table: Dict, node: tree.Spanned) -> None:
    """A package's tables are mostly registries and caches, whose growth changes nothing."""
    m = frame.m
    if m.graph is not None and table.owner is None and (frame.module.is_project or frame.module.is_model):
        work.freeze(m.graph, At(frame, node), structure.as_origin(m, table, structure.KEYS))


def each_entry(frame: Frame, table: Dict, node: tree.Spanned, take: Callable[[Value, Value], None]) -> None:
    m = frame.m
    note_listing(frame, table, node)
    for key, value in entries(frame, table, node):
        if type(key) is Unknown and not key.token:
            rest = forking.present(value)
            source = rest.source if type(rest) is Unknown else key.source
            forking.repeat(frame, node, lambda: take(m.unknown(abstract.STR, source), _any_value(frame, rest)))  # noqa: B023
        elif type(value) is Choice and ABSENT in leaves(value):
            is_there = forking.mapped(m, value, lambda each: Known(each is not ABSENT))
            forking.on(m, is_there, lambda: take(key, forking.present(m.resolve(value))) or NONE, lambda: NONE)  # type: ignore[func-returns-value]  # noqa: B023
        else:
            take(key, value)


def _any_value(frame: Frame, rest: Value) -> Value:
    return unknowns.derive(frame.m, rest, frame.m.tests.fresh()) if type(rest) is Unknown else rest


def update(frame: Frame, table: Dict, source: Value, node: tree.Spanned) -> None:
    """From what `dict(...)` takes."""
    m = frame.m
    is_mapping = isinstance(source, Dict | Unknown | Choice) or (
        type(source) is Instance and attributes.find_or_catch(frame, source, "keys", node) is not ABSENT
    )
    if type(source) is Dict and source.cells and not table.cells:
        table.is_registry &= source.is_registry  # It is a table that is written out, in another type.
    if not is_mapping:
        iteration.each(frame, source, node, lambda pair: store_pair(frame, table, pair, node))
        return
    for key, value in entries(frame, source, node):
        if type(key) is Unknown and not key.token:
            _update_any(frame, table, forking.present(value), node)
        elif type(value) is Choice and ABSENT in leaves(value):
            before = table.cells.get(key_of(key), ABSENT)
            store(frame, table, key, forking.mapped(m, value, lambda each: before if each is ABSENT else each), node)  # noqa: B023
        else:
            store(frame, table, key, value, node)


def _update_any(frame: Frame, table: Dict, rest: Value, node: tree.Spanned) -> None:
    m, holder = frame.m, _holder(table)
    for spelled, before in unknowns.with_defaults(m, holder).items():
        if type(spelled) is str and (holder is table or not spelled.startswith("_")):
            value = unknowns.derive(m, rest, "item", Known(spelled)) if type(rest) is Unknown else rest
            host.write(frame, holder, spelled, Choice(m.token_of("has", rest, Known(spelled)), value, before), node)
    if type(holder) is Instance:
        holder.is_open = True
    else:
        m.trail.write(table, OTHER_KEYS, rest)


def as_items(frame: Frame, table: Dict, node: tree.Spanned, part: Callable[[Value, Value], Value]) -> Items:
    known: list[Value] = []
    extra: list[Value] = []
    for key, value in entries(frame, table, node):
        is_sure = not (type(key) is Unknown and not key.token) and ABSENT not in leaves(value)
        (known if is_sure else extra).append(part(key, forking.present(value)))
    return Items(tuple(known), tuple(extra))
