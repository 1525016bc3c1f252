"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    are_alike,
    join,
    join_all,
    keep,
    keys_of,
    known,
    many,
    mapping,
    sequence,
    stored,
    symbol,
    values_of,
)
from audit.analysis.domain.placement import is_surely_gpu_array
from audit.analysis.domain.values import (
    BOOL,
    ELLIPSIS,
    FALSY,
    FLOAT,
    HOST_OBJECT,
    INT,
    NONE,
    NOTHING,
    STR,
    TRUTHY,
    UNKNOWN,
    Const,
    Function,
    Gated,
    Instance,
    Mapping,
    Member,
    Method,
    SliceValue,
    Symbol,
    Value,
    const,
    plain,
    string_of,
)
from audit.analysis.engine.calling import calls, closures, escapes, methods
from audit.analysis.engine.lookup import attributes, inherited_containers, namespaces, value_writes
from audit.analysis.engine.syntax import (
    assignment,
    branching,
    comprehensions,
    iteration,
    operators,
    special_methods,
    strings,
    subscripts,
)
from audit.analysis.inference import aliases
from audit.analysis.state import symbols
from audit.analysis.state.frame import Frame
from audit.source import tree

_OPAQUE = {"ellipsis": ELLIPSIS, "int": INT, "str": STR, "bool": BOOL, "complex": FLOAT, "bytes": HOST_OBJECT}


def trace(frame: Frame, node: tree.Expr) -> Value:
    """The value, with its label if it is a symbol or was handed to the gate."""
    return HANDLERS[type(node)](frame, node)


def evaluate(frame: Frame, node: tree.Expr) -> Value:
    value = HANDLERS[type(node)](frame, node)
    return plain(value) if type(value) is Symbol or type(value) is Gated else value


def peek_traced(frame: Frame, node: tree.Expr) -> Value:
    """Look again at something that was evaluated already, leaving no trace of it."""
    if type(node) is tree.Name:
        return _name(frame, node)
    events, state, raised = len(frame.summary.events), frame.state.copy(), frame.exits.raised
    value = trace(frame, node)
    del frame.summary.events[events:]
    if frame.state != state:
        frame.restore(state)
    frame.exits.raised = raised
    return value


def peek(frame: Frame, node: tree.Expr) -> Value:
    return plain(peek_traced(frame, node))


def _name(frame: Frame, node: tree.Name) -> Value:
    value = frame.state.locals.get(node.id)
    if value is None:
        value = namespaces.lookup(frame, node.id)
        if frame.policy.follows_results:
            value = join(value, value_writes.to_global(frame.session, frame.module, node.id))
    elif type(value) is Function and value.definition in frame.summary.closures:
        value = closures.refresh(frame, value)
    if node.id in frame.session.subject_prefixes and not (type(value) is Symbol and value.owner):
        return symbol("", node.id, value)
    return value


def _attribute(frame: Frame, node: tree.Attribute) -> Value:
    if frame.state.narrowed and (narrowed := frame.state.narrowed.get(tree.dotted(node))) is not None:
        return narrowed
    holder = trace(frame, node.value)
    _intercept_read(frame, plain(holder), node)
    return attributes.attribute(frame, holder, node.name, node)


def _intercept_read(frame: Frame, holder: Value, node: tree.Attribute) -> None:
    is_inside = frame.definition is not None and frame.definition.short_name == "__getattribute__"
    if type(holder) is Instance and not is_inside:
        special_methods.call_aside(frame, holder, ("__getattribute__",), node, STR)


def _call(frame: Frame, node: tree.Call) -> Value:
    callee = _as_spelt_out(frame, node.callee)
    function = UNKNOWN
    if type(callee) is tree.Attribute and not (frame.state.narrowed and tree.dotted(callee) in frame.state.narrowed):
        receiver = trace(frame, callee.value)
        arguments = _arguments(frame, node, callee.value)
        result = methods.call_method(frame, receiver, callee.name, arguments, node)
        if type(receiver) is Symbol:
            result = symbols.label_call(frame, receiver, callee.name, arguments.positional, result)
    else:
        function = trace(frame, callee)
        arguments = _arguments(frame, node, callee)
        result = calls.call(frame, function, arguments, node)
    if frame.policy.trusts_constants:
        escapes.after_call(frame, function, arguments)
    if frame.session.subjects and (text := tree.sketch(node)) in frame.session.subjects:
        return symbol("", text, BOOL if type(result) is Const else result)
    return result


def _as_spelt_out(frame: Frame, callee: tree.Expr) -> tree.Expr:
    """After `add = items.append`, a call of `add` changes `items`."""
    source = frame.variables.sources.get(callee.id) if type(callee) is tree.Name else None
    if type(source) is tree.Attribute and source.name in tree.MUTATORS:
        return source if type(frame.state.locals.get(tree.dotted(callee))) is Method else callee
    return callee


def _arguments(frame: Frame, node: tree.Call, receiver: tree.Expr) -> Arguments:
    arguments = Arguments([], [], receiver=receiver)
    for argument in node.arguments:
        if type(argument) is tree.Starred:
            _spread(frame, arguments, argument.value)
        elif arguments.more is None:
            arguments.positional.append(trace(frame, argument))
            arguments.nodes.append(argument)
        else:
            arguments.more = join(arguments.more, evaluate(frame, argument))
    for name, argument in node.keywords:
        if name:
            arguments.keywords[name], arguments.keyword_nodes[name] = trace(frame, argument), argument
        else:
            _spread_keywords(arguments, _as_mapping(frame, evaluate(frame, argument), argument), argument)
    return arguments


def _spread(frame: Frame, arguments: Arguments, node: tree.Expr) -> None:
    value = trace(frame, node)
    items = iteration.items(frame, value) if arguments.more is None else None
    if items is None:
        arguments.more = join(arguments.more or NOTHING, plain(iteration.element(frame, value, node)))
        return
    for position, item in enumerate(items):
        arguments.positional.append(item)
        arguments.nodes.append(tree.Subscript(node.start, node.end, node, tree.Literal(0, 0, position)))


def _as_mapping(frame: Frame, value: Value, node: tree.Expr) -> Value:
    if type(value) is not Instance:
        return value
    item = special_methods.call(frame, value, ("__getitem__",), node, STR)
    return mapping({}, STR, item) if item is not None else inherited_containers.contents(frame, value, node) or value


def _spread_keywords(arguments: Arguments, value: Value, node: tree.Expr) -> None:
    for key, each in value.entries.items() if type(value) is Mapping else ():
        if name := string_of(key):
            arguments.keywords[name] = each
            if aliases.holds_container(each):
                arguments.spread_nodes[name] = tree.Subscript(node.start, node.end, node, tree.Literal(0, 0, name))
    if type(value) is not Mapping or value.key is not NOTHING:
        source = origins.strongest(value.rest if type(value) is Mapping else value)
        rest = value.rest if type(value) is Mapping else UNKNOWN
        arguments.more_keywords = rest if is_surely_gpu_array(rest) else origins.entry(UNKNOWN, source)


def _logic(frame: Frame, node: tree.Logic) -> Value:
    is_and = node.operator == "and"
    results, states = [], []
    for operand in node.operands[:-1]:
        value = trace(frame, operand)
        true, false = branching.split_on(frame, value, operand)
        done = false if is_and else true
        results.append((keep(plain(value), lambda option: _known_to_be(option, not is_and)), done.path))
        states.append(done)
        frame.restore(true if is_and else false)
        if not frame.state.path:
            break
    else:
        results.append((symbols.decided(frame, trace(frame, node.operands[-1])), frame.state.path))
        states.append(frame.save())
    frame.restore(frame.merge(states))
    return known(frame.choose(results))


def _known_to_be(option: Value, true: bool) -> Value:
    if type(option) is Const:
        return option if bool(option.value) == true else TRUTHY if true else FALSY
    if option == BOOL:
        return const(true)
    if type(option) is type(UNKNOWN) or option in (INT, FLOAT, STR):
        return TRUTHY if true else FALSY
    return option if true else FALSY


def _conditional(frame: Frame, node: tree.Conditional) -> Value:
    results, states = [], []
    for state, operand in zip(branching.branch(frame, node.test), (node.then, node.otherwise), strict=True):
        if state.path:
            frame.restore(state)
            results.append((trace(frame, operand), frame.state.path))
            states.append(frame.save())
    frame.restore(frame.merge(states))
    return known(frame.choose(results))


def _display(frame: Frame, node: tree.Display) -> Value:
    items: list[Value] = []
    exact = True
    for item in node.items:
        if type(item) is not tree.Starred:
            items.append(stored(trace(frame, item)))
        elif (spread := iteration.items(frame, value := trace(frame, item.value))) is not None and (
            len(spread) <= frame.session.limits.built_items or not are_alike(spread)
        ):
            items += spread
        else:
            items.append(iteration.element(frame, value, item))
            exact = False
    return sequence(node.kind, items) if exact else many(node.kind, join_all(items))


def _dictionary(frame: Frame, node: tree.DictDisplay) -> Value:
    entries: dict[Value, Value] = {}
    keys, others = [], []
    for key_node, value_node in node.entries:
        key = None if key_node is None else evaluate(frame, key_node)
        value = stored(evaluate(frame, value_node))
        if type(key) is Const or type(key) is Member:
            entries[key] = value
        elif key is None and type(value) is Mapping and value.key is NOTHING:
            entries.update(value.entries)
        elif key is None:
            keys.append(keys_of(value) if type(value) is Mapping else UNKNOWN)
            others.append(values_of(value) if type(value) is Mapping else UNKNOWN)
        else:
            keys.append(key)
            others.append(value)
    return mapping(entries, join_all(keys), join_all(others))


def _walrus(frame: Frame, node: tree.Walrus) -> Value:
    value = trace(frame, node.value)
    assignment.assign(frame, node.target, value, node.value)
    return value


def _yield(frame: Frame, node: tree.Yield) -> Value:
    value = NONE if node.value is None else evaluate(frame, node.value)
    frame.exits.yielded.append(iteration.element(frame, value, node) if node.delegates else value)
    frame.exits.suspended.append(frame.state.copy())
    frame.summary.yield_region = frame.summary.yield_region or frame.state.region
    frame.summary.yield_gated = frame.logic.implies(frame.state.path, frame.logic.gated)
    # What a generator is sent comes from a caller who is out of sight.
    return origins.ELEMENT if frame.policy.presumes_gpu and not node.delegates else UNKNOWN


def _slice(frame: Frame, node: tree.Slice) -> Value:
    return SliceValue(tuple([NONE if bound is None else evaluate(frame, bound) for bound in node.bounds]))


HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {
    tree.Name: _name,
    tree.Literal: lambda frame, node: const(node.value),
    tree.Opaque: lambda frame, node: _OPAQUE.get(node.type, UNKNOWN),
    tree.Attribute: _attribute,
    tree.Call: _call,
    tree.Starred: lambda frame, node: iteration.element(frame, evaluate(frame, node.value), node),
    tree.Subscript: lambda frame, node: subscripts.load(
        frame, trace(frame, node.value), trace(frame, node.index), node
    ),
    tree.Slice: _slice,
    tree.Arithmetic: lambda frame, node: operators.chain(frame, node),
    tree.Unary: lambda frame, node: operators.unary(frame, node),
    tree.Logic: _logic,
    tree.Compare: lambda frame, node: operators.comparisons(frame, node),
    tree.Conditional: _conditional,
    tree.Display: _display,
    tree.DictDisplay: _dictionary,
    tree.Comprehension: lambda frame, node: comprehensions.evaluate(frame, node),
    tree.Lambda: lambda frame, node: closures.create(frame, frame.module.functions[node.index]),
    tree.Format: lambda frame, node: strings.interpolate(frame, node),
    tree.Walrus: _walrus,
    tree.Yield: _yield,
}
