"""Python's containers, and its functions that iterate."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import (
    aged,
    bounded,
    depth_of,
    element_of,
    gated,
    join,
    join_all,
    known,
    many,
    mapping,
    sequence,
    stored,
    widen,
)
from audit.analysis.domain.values import (
    BOOL,
    INT,
    NONE,
    NOTHING,
    UNKNOWN,
    Function,
    Gated,
    Instance,
    Seq,
    Suspended,
    Symbol,
    Value,
    const,
    options,
    plain,
)
from audit.analysis.domain.wrappers import Factory, wrap
from audit.analysis.engine.calling import calls, functions, library_calls, methods
from audit.analysis.engine.syntax import branching, containers, iteration, operators, special_methods
from audit.analysis.inference import classes
from audit.analysis.state import symbols
from audit.analysis.state.flow import unnamed
from audit.analysis.state.frame import Frame
from audit.analysis.state.plugins import Model
from audit.source import tree


def _element(frame: Frame, arguments: Arguments, node: tree.Spanned, position: int = 0) -> Value:
    return iteration.element(frame, arguments.traced(position), node)


def _elements(frame: Frame, arguments: Arguments, node: tree.Spanned, first: int = 0) -> list[Value]:
    return [iteration.element(frame, each, node) for each in arguments.positional[first:]]


def _len(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    value = arguments.at(0)
    special_methods.call(frame, value, ("__len__",), node)
    if type(arguments.traced(0)) is Symbol:
        return symbols.derive("len({})", (arguments.traced(0),), INT)
    return const(len(value.items)) if type(value) is Seq and value.kind == "tuple" and value.items is not None else INT


def _collect(kind: str) -> Model:
    def collect(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        if arguments.get(0) is None:
            return sequence(kind, [])
        source = arguments.traced(0)
        items = iteration.items(frame, plain(source))
        result = many(kind, plain(_element(frame, arguments, node))) if items is None else sequence(kind, items)
        if type(source) is Symbol and kind != "set":
            return Symbol(source.owner, source.path, result, result.depth)
        return gated(result, source.path) if type(source) is Gated else result

    return collect


def _rearrange(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return many("iterator", _element(frame, arguments, node))


def _iterate(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if len(arguments.positional) < 2:
        return _rearrange(frame, arguments, node)
    item = plain(calls.call(frame, arguments.at(0), given(), node))
    # Each is compared with the sentinel.
    library_calls.read(frame, item if arguments.at(1) != NONE else NOTHING, "bool", node, None)
    return many("iterator", item)


def _reversed(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return special_methods.call(frame, arguments.at(0), ("__reversed__",), node) or _rearrange(frame, arguments, node)


def _accumulate(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    item, function = plain(_element(frame, arguments, node)), arguments.get(1, "func") or NONE
    total = NOTHING if function == NONE else calls.call(frame, function, given(item, item), node)
    return many("iterator", widen(join(item, total)))


def _group(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    item, function = plain(_element(frame, arguments, node)), arguments.get(1, "key") or NONE
    key = item if function == NONE else plain(calls.call(frame, function, given(item), node))
    library_calls.read(frame, key, "bool", node, None)
    return many("iterator", sequence("tuple", [key, many("iterator", item)]))


def _star_map(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    row = _element(frame, arguments, node, 1)
    items = iteration.items(frame, row)
    spread = Arguments([], [], more=plain(iteration.element(frame, row, node))) if items is None else given(*items)
    return many("iterator", calls.call(frame, arguments.at(0), spread, node))


def _chain(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    more = [iteration.element(frame, arguments.more, node)] if arguments.more else []
    return many("iterator", join_all([*_elements(frame, arguments, node), *more]))


def _zip(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if arguments.more is None:
        return many("iterator", sequence("tuple", _elements(frame, arguments, node)))
    row = iteration.items(frame, arguments.more) if not arguments.positional else None
    if row:
        return sequence("iterator", [many("tuple", column) for column in row])
    return many("iterator", many("tuple", iteration.element(frame, arguments.more, node)))


def _enumerate(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return many("iterator", sequence("tuple", [INT, _element(frame, arguments, node)]))


def _range(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    for bound, source in zip(arguments.positional, arguments.nodes, strict=True):
        library_calls.read(frame, bound, "index", node, source)
    count = arguments.positional[0] if len(arguments.positional) == 1 else None
    return many("iterator", INT, filled=getattr(count, "type", "") == "int" and getattr(count, "value", 0) > 0)


def _map(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    function, items = arguments.traced(0), given(*_elements(frame, arguments, node, 1))
    result = many("iterator", calls.call(frame, function, items, node))
    is_lazy = type(function) is Function and frame.policy.passes_details and not frame.wants_sites
    return functions.suspended(frame, function, items, result) if is_lazy and type(function) is Function else result


def _filter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    item, test = _element(frame, arguments, node, 1), arguments.at(0)
    library_calls.read(frame, item if test == NONE else calls.call(frame, test, given(item), node), "bool", node, None)
    return many("iterator", item)


def _reduce(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    item = _element(frame, arguments, node, 1)
    return known(calls.call(frame, arguments.at(0), given(widen(arguments.get(2) or item), item), node))


def _sorted(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    item = _element(frame, arguments, node)
    containers.order(frame, item, arguments, node)
    return many("list", item)


def _extreme(name: str) -> Model:
    def extreme(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        several = len(arguments.positional) > 1
        item = join_all(arguments.positional) if several else plain(_element(frame, arguments, node))
        containers.order(frame, item, arguments, node)
        result = widen(join(item, arguments.keyword("default") or NOTHING))
        return symbols.derive(f"{name}({', '.join(['{}'] * len(arguments.positional))})", arguments.positional, result)

    return extreme


def _sum(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    total = operators.arithmetic(frame, "+", arguments.get(1, "start") or INT, _element(frame, arguments, node), node)
    return symbols.derive("sum({})", arguments.positional[:1], total) if len(arguments.positional) == 1 else total


def _quantifier(name: str) -> Model:
    def quantifier(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        items = iteration.items(frame, arguments.at(0)) if type(arguments.node(0)) is tree.Display else None
        if items is None:
            library_calls.read(frame, _element(frame, arguments, node), "bool", node, arguments.node(0))
            return symbols.derive(f"{name}({{}})", (arguments.traced(0),), BOOL)
        each = [branching.truth(frame, item, unnamed(node)) for item in items]
        return symbols.as_value(frame, frame.logic.any_of(each) if name == "any" else frame.logic.all_of(each))

    return quantifier


def _next(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return join(plain(_element(frame, arguments, node)), arguments.get(1) or NOTHING)


def _dictionary(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return containers.merged(frame, mapping({}), arguments, node)


def _default_dict(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    factory = arguments.get(0)
    key = join(UNKNOWN, wrap(Factory, factory)) if type(factory) is Function else UNKNOWN
    return mapping({}, key, widen(calls.call(frame, factory, given(), node)) if factory else NOTHING)


def _chain_map(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return widen(known(join_all(arguments.positional)))


def _pick(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return widen(plain(_element(frame, arguments, node)))


def _from_keys(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return mapping({}, plain(_element(frame, arguments, node)), stored(arguments.get(1) or NONE))


def _push(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    containers.order(frame, arguments.at(1), given(), node)
    return methods.call_method(
        frame, arguments.at(0), "append", given(arguments.at(1), receiver=arguments.node(0)), node
    )


def _counting(position: int, builtin: Model) -> Model:
    """One whose arguments from `position` on are counts."""

    def counting(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        for count in [*arguments.positional[position:], *arguments.keywords.values()]:
            library_calls.read(frame, count, "index", node, arguments.node(position))
        return builtin(frame, arguments, node)

    return counting


def _lazy(builtin: Model) -> Model:
    """One that takes items from its arguments only as its own are asked for, which may be under capture."""

    def lazy(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        result = builtin(frame, arguments, node)
        if frame.wants_sites or not frame.policy.passes_details or type(result) is not Seq:
            return result
        sources = [each for value in arguments.positional for each in _code_behind(frame, plain(value), node)]
        item = bounded(known(element_of(result)))
        waiting = [replace(each, element=item, depth=max(each.depth, depth_of(item) + 1)) for each in sources]
        return join_all(waiting) if waiting else result

    return lazy


def _code_behind(frame: Frame, iterable: Value, node: tree.Spanned) -> list[Suspended]:
    """What runs for each of its items."""
    if type(iterable) is Instance:
        iterable = special_methods.call(frame, iterable, ("__iter__",), node) or iterable
    if type(iterable) is Instance and type(step := classes.member(frame.session, iterable.cls, "__next__")) is Function:
        iterable = functions.suspended(frame, step, given(aged(iterable)), UNKNOWN)
    return [each for each in options(iterable) if type(each) is Suspended]


MODELS: dict[str, Model] = {
    "len": _len,
    "list collections.deque collections.UserList": _collect("list"),
    "tuple": _collect("tuple"),
    "set frozenset": _collect("set"),
    "dict collections.OrderedDict collections.UserDict types.MappingProxyType": _dictionary,
    "weakref.WeakValueDictionary weakref.WeakKeyDictionary": _dictionary,
    "collections.defaultdict": _default_dict,
    "collections.ChainMap": _chain_map,
    "builtins.dict.fromkeys collections.OrderedDict.fromkeys": _from_keys,
    "heapq.heappush": _push,
    "random.choice heapq.heappop": _pick,
    "random.sample random.choices": lambda frame, arguments, node: many("list", _pick(frame, arguments, node)),
    "collections.Counter": lambda *_: mapping({}, UNKNOWN, INT),
    "queue.Queue queue.LifoQueue queue.SimpleQueue contextvars.ContextVar": lambda frame, arguments, node: many(
        containers.CELL, widen(arguments.keyword("default") or NOTHING)
    ),
    "iter": _lazy(_iterate),
    "reversed": _reversed,
    "itertools.cycle itertools.compress": _lazy(_rearrange),
    "itertools.tee": lambda frame, arguments, node: many("tuple", _rearrange(frame, arguments, node)),
    "itertools.accumulate": _accumulate,
    "itertools.groupby": _group,
    "itertools.starmap": _star_map,
    "itertools.islice": _lazy(_counting(1, _rearrange)),
    "itertools.chain": _lazy(_chain),
    "itertools.chain.from_iterable": lambda frame, arguments, node: many(
        "iterator", iteration.element(frame, _element(frame, arguments, node), node)
    ),
    "itertools.repeat": _counting(1, lambda frame, arguments, node: many("iterator", arguments.at(0))),
    "itertools.count": lambda *_: many("iterator", INT),
    "itertools.pairwise itertools.combinations itertools.permutations itertools.batched": (
        lambda frame, arguments, node: many("iterator", many("tuple", _element(frame, arguments, node)))
    ),
    "zip itertools.product itertools.zip_longest": _lazy(_zip),
    "enumerate": _lazy(_counting(1, _enumerate)),
    "range": _range,
    "map": _map,
    "filter itertools.takewhile itertools.dropwhile itertools.filterfalse": _lazy(_filter),
    "functools.reduce": _reduce,
    "sorted": _sorted,
    "min": _extreme("min"),
    "max": _extreme("max"),
    "sum": _sum,
    "any": _quantifier("any"),
    "all": _quantifier("all"),
    "next": _next,
}
