"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.data import comparisons, dictionaries, iteration, operators, subscripts
from audit.analysis.tracing.evaluator.lookup import names
from audit.analysis.tracing.evaluator.objects import attributes, calls, functions
from audit.analysis.tracing.evaluator.syntax import conditions, forking, statements, untaken
from audit.analysis.tracing.heap.objects import (
    NONE,
    Arguments,
    Choice,
    Dict,
    Generator,
    Items,
    Known,
    Scope,
    Slice,
    Source,
    Tensor,
    Unknown,
    Value,
    is_exact,
    is_layer,
    leaves,
    origins_of,
)
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording import outputs, work
from audit.source import tree
from audit.source.spelling import spell

_OPAQUE = {"int": abstract.INT, "str": abstract.STR, "bool": abstract.BOOL, "complex": abstract.FLOAT}


def evaluate(frame: Frame, node: tree.Expr) -> Value:
    return HANDLERS[type(node)](frame, node)


def _opaque(frame: Frame, node: tree.Opaque) -> Value:
    if node.type == "ellipsis":
        return Known(...)
    if node.type == "unknown":
        return frame.m.unknown(source=Source.OUTSIDE)
    return frame.m.unknown(_OPAQUE.get(node.type, abstract.HOST_OBJECT))


def as_assumed(frame: Frame, node: tree.Expr, value: Value) -> Value:
    """An assumption about `config.size` is also about `self.config.size`."""
    if type(value) is not Unknown and type(value) is not Choice:
        return value
    text = spell(node)
    return next((each for name, each in frame.m.assumed.items() if f".{text}".endswith(f".{name}")), value)


def _remember_spelling(frame: Frame, value: Value, node: tree.Expr) -> None:
    if (type(value) is Unknown or type(value) is Choice) and not frame.module.is_model:
        spellings, links = frame.m.spellings, _links(node)
        tokens = [each.token for each in leaves(value) if type(each) is Unknown]
        spellings.update({token: node for token in tokens if links >= _links(spellings.get(token))})


def _links(node: tree.Expr | None) -> int:
    return 1 + _links(node.value) if type(node) is tree.Attribute or type(node) is tree.Subscript else 0


def _name(frame: Frame, node: tree.Name) -> Value:
    value = names.load(frame, node.id, node)
    return as_assumed(frame, node, value) if frame.m.assumed else value


def _attribute(frame: Frame, node: tree.Attribute) -> Value:
    value = attributes.load(frame, evaluate(frame, node.value), node.name, node)
    _remember_spelling(frame, value, node)
    return as_assumed(frame, node, value) if frame.m.assumed else value


def _subscript(frame: Frame, node: tree.Subscript) -> Value:
    value = subscripts.load(frame, evaluate(frame, node.value), evaluate(frame, node.index), node)
    if type(node.index) is tree.Literal:
        _remember_spelling(frame, value, node)
    return as_assumed(frame, node, value) if frame.m.assumed else value


def _call(frame: Frame, node: tree.Call) -> Value:
    callee = node.callee
    if type(callee) is tree.Attribute:
        receiver = evaluate(frame, callee.value)
        return calls.call_method(frame, receiver, callee.name, _arguments(frame, node), node)
    return calls.call(frame, evaluate(frame, callee), _arguments(frame, node), node)


def _arguments(frame: Frame, node: tree.Call) -> Arguments:
    items = _items(frame, node.arguments)
    arguments = Arguments(list(items.known))
    if items.extra:
        arguments.more = iteration.any_item(frame.m, items.extra)
    for name, argument in node.keywords:
        value = evaluate(frame, argument)
        if name:
            arguments.keywords[name] = value
            continue
        graph = frame.m.graph
        if graph is not None and type(value) is Dict and value.born < graph.born and frame.module.is_project:
            graph.spread[id(node)] = value.owner or value
        for key, each in dictionaries.entries(frame, value, argument):
            if type(key) is Known and is_exact(key.value):
                arguments.keywords[key.value] = each
            else:
                arguments.more_keywords = forking.present(each)
    return arguments


def _items(frame: Frame, nodes: list[tree.Expr]) -> Items:
    known: list[Value] = []
    extra: list[Value] = []
    for node in nodes:
        if type(node) is tree.Starred:
            spread = iteration.collect(frame, evaluate(frame, node.value), node)
            (extra if extra else known).extend(spread.known)
            extra += spread.extra
        else:
            (extra if extra else known).append(evaluate(frame, node))
    return Items(tuple(known), tuple(extra))


def _display(frame: Frame, node: tree.Display) -> Value:
    items = _items(frame, node.items)
    if node.kind == "tuple":
        return items
    if frame.m.graphs:
        items = Items(tuple([outputs.keep(frame, each, node) for each in items.known]), items.extra)
    return iteration.new_collection(frame.m, items, node.kind)


def _dictionary(frame: Frame, node: tree.DictDisplay) -> Value:
    table = dictionaries.new(frame, is_empty=not node.entries)
    for key_node, value_node in node.entries:
        if key_node is None:
            dictionaries.update(frame, table, evaluate(frame, value_node), value_node)
        else:
            dictionaries.store(frame, table, evaluate(frame, key_node), evaluate(frame, value_node), value_node)
    return table


def _logic(frame: Frame, node: tree.Logic, position: int = 0) -> Value:
    m, operand = frame.m, node.operands[position]
    value = evaluate(frame, operand)
    if position + 1 == len(node.operands):
        return value
    condition = conditions.truth(frame, value, operand)
    arms = [lambda: _logic(frame, node, position + 1), lambda: m.resolve(value)]
    result = forking.on(m, condition, *(arms if node.operator == "and" else arms[::-1]))
    if m.graph is None or not frame.module.is_project:
        return result
    is_statement = type(frame.statement) is tree.Evaluate and frame.statement.value is node
    if is_statement and untaken.does_work(frame, [tree.Evaluate(node.operands[-1])]):
        work.freeze(m.graph, At(frame, operand), origins_of(condition))
    return statements.decided_by(frame, condition, result, operand)


def _conditional(frame: Frame, node: tree.Conditional) -> Value:
    condition = conditions.test(frame, node.test)
    result = forking.on(frame.m, condition, lambda: evaluate(frame, node.then), lambda: evaluate(frame, node.otherwise))
    return statements.decided_by(frame, condition, result, node.test)


def _comprehension(frame: Frame, node: tree.Comprehension) -> Value:
    m = frame.m
    source = evaluate(frame, node.clauses[0][1])
    scope = Scope(m.trail.tick(), frame.scope)

    def run(consumer: Frame, at: tree.Spanned, take: Callable[[Value], None]) -> None:
        # It is a part of the function that spells it, though it may run later.
        is_here = any(each is frame for each in consumer.stack())
        inner = Frame(m, frame.module, frame.name, *((frame.caller, frame.site) if is_here else (consumer, at)))
        inner.scope, inner.names, inner.began, inner.twin = scope, frame.names, frame.began, frame.twin or frame
        _clause(inner, node, 0, source, take)

    generator = Generator(m.trail.tick(), run)
    generator.cells["<scope>"] = scope
    if node.kind == "iterator":
        return generator
    if node.kind != "dict":
        return iteration.new_collection(m, iteration.collect(frame, generator, node), node.kind)
    table = dictionaries.new(frame)
    run(frame, node, lambda pair: dictionaries.store_pair(frame, table, pair, node))
    return table


def _clause(frame: Frame, node: tree.Comprehension, depth: int, source: Value, take: Callable[[Value], None]) -> None:
    target, source_node, filters = node.clauses[depth]

    def go_on(position: int) -> Value:
        if position < len(filters):
            condition = conditions.test(frame, filters[position])
            if frame.m.graph is not None and frame.module.is_project and _has_arrays(frame, target):
                work.freeze(frame.m.graph, At(frame, filters[position]), origins_of(condition))
            return forking.on(frame.m, condition, lambda: go_on(position + 1), lambda: NONE)
        if depth + 1 < len(node.clauses):
            _clause(frame, node, depth + 1, evaluate(frame, node.clauses[depth + 1][1]), take)
        else:
            item = evaluate(frame, node.element)
            take(outputs.keep(frame, item, node.element) if frame.m.graphs else item)
        return NONE

    def turn(item: Value) -> None:
        statements.assign(frame, target, item)
        go_on(0)

    iteration.each(frame, source, source_node, turn)


def _has_arrays(frame: Frame, target: tree.Expr) -> bool:
    """Whether a comprehension's variables are now arrays or layers, so that its filters choose work."""
    held = [names.peek(frame, tree.Name(0, 0, name)) for name in tree.bound_names(target)]
    return any(type(each) is Tensor or is_layer(each) for each in held)


def _format(frame: Frame, node: tree.Format) -> Value:
    parts = [tensors.as_text(frame, evaluate(frame, part), part) for part in node.parts]
    origins = frozenset().union(*map(origins_of, parts))
    if node.is_plain and all(type(each) is Known for each in parts):
        return Known("".join([getattr(each, "value", "") for each in parts]), origins)
    return Unknown(frame.m.token_of("format", *parts), abstract.STR, Source.DATA, origins)


def _walrus(frame: Frame, node: tree.Walrus) -> Value:
    value = evaluate(frame, node.value)
    statements.assign(frame.twin or frame, node.target, value)
    return value


def _yield(frame: Frame, node: tree.Yield) -> Value:
    value = NONE if node.value is None else evaluate(frame, node.value)
    sink = frame.sink
    if sink is not None and node.delegates:
        iteration.each(frame, value, node, sink)
    elif sink is not None:
        sink(outputs.keep(frame, value, node.value or node, is_result=True) if frame.m.graphs else value)
    return NONE


def _starred(frame: Frame, node: tree.Starred) -> Value:
    items = iteration.collect(frame, evaluate(frame, node.value), node)
    return iteration.any_item(frame.m, items.known + items.extra)


HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {
    tree.Name: _name,
    tree.Literal: lambda frame, node: Known(node.value),
    tree.Opaque: _opaque,
    tree.Attribute: _attribute,
    tree.Call: _call,
    tree.Starred: _starred,
    tree.Subscript: _subscript,
    tree.Slice: lambda frame, node: Slice(
        tuple([NONE if each is None else evaluate(frame, each) for each in node.bounds])
    ),
    tree.Arithmetic: lambda frame, node: operators.chain(frame, node),
    tree.Unary: lambda frame, node: operators.unary(frame, node),
    tree.Logic: _logic,
    tree.Compare: lambda frame, node: comparisons.chain(frame, node),
    tree.Conditional: _conditional,
    tree.Display: _display,
    tree.DictDisplay: _dictionary,
    tree.Comprehension: _comprehension,
    tree.Lambda: lambda frame, node: functions.create(frame, node.index),
    tree.Format: _format,
    tree.Walrus: _walrus,
    tree.Yield: _yield,
}
