"""Runs a function as if a caller that is out of sight were capturing it. No replay is seen."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.tracing import entries
from audit.analysis.tracing.evaluator.lookup import imports
from audit.analysis.tracing.evaluator.objects import attributes, calls, functions
from audit.analysis.tracing.graph import Draw, Graph
from audit.analysis.tracing.heap.objects import Arguments, Class, Instance, Known, Scope, Value, origins_of
from audit.analysis.tracing.machine import Frame, Machine
from audit.analysis.tracing.recording import lifetime
from audit.facts import Lead
from audit.source import tree


def run_whole(m: Machine, module: Module, name: str, owner: str) -> None:
    """A function, a class, or a method of an object that its constructor has built."""
    outer, _, method = name.partition(".")
    candidates: list[Definition | ClassDefinition] = [*module.classes, *module.functions]
    definition = next((each for each in candidates if each.node.name == outer), None)
    if definition is None or "." in method or (method and isinstance(definition, Definition)):
        return
    m.hurries = m.streams_are_unsure = True
    frame, callee = entries.load(m, _location(m, module), outer)
    node = entries.name_node(definition)
    if type(callee) is Class:
        callee = entries.call(frame, callee, node)
        if type(callee) is Instance:
            callee.is_open = True
        callee = attributes.load(frame, callee, method, node) if method else callee
    _capture(frame, callee, entries.arguments_for(frame, callee), node, owner)


def run_alone(m: Machine, module: Module, lead: Lead, owner: str) -> None:
    """Nothing is known of its arguments, of its object or of the variables around it."""
    m.hurries = m.streams_are_unsure = m.is_shallow = True
    outer, _, method = lead.function.partition(".")
    for index, definition in enumerate(module.functions):
        if definition.node.name != lead.function:
            continue
        frame, cls = entries.load(m, _location(m, module), outer)
        frame.module = imports.at(m, _location(m, module))
        frame.scope = Scope(m.trail.tick(), None)
        frame.scope.cells.update({name: entries.outside(m) for name in definition.node.free})
        function = functions.create(frame, index)
        frame, node = entries.caller(m, frame.module), entries.name_node(definition)
        callee: Value = function
        if type(cls) is Class and definition.node.kind == "method" and "." not in method:
            function.owner, receiver = cls, Instance(m.trail.tick(), cls)
            receiver.is_open = True
            callee = attributes.bind(frame, function, receiver, cls, node)
        graph, result = _capture(frame, callee, entries.arguments_for(frame, callee), node, owner)
        # Alone, it can't tell state from what an earlier part of the same capture has left.
        graph.effects = [each for each in graph.effects if each.subject not in graph.stores]
        # What one that is no caller returns is seen when its caller is run.
        left = [*(store.after for store in graph.stores.values()), *([result] if lead.kind == "caller" else [])]
        if any(
            type(origin) is Draw and lifetime.is_fresh(origin, graph) for value in left for origin in origins_of(value)
        ):
            m.cuts.add("trace_entry")


def run_with_state(m: Machine, module: Module, lead: Lead, owner: str) -> None:
    """Its state is what its object's constructor and one warm-up leave."""
    m.hurries = m.streams_are_unsure = m.is_shallow = True
    outer, _, method = lead.function.partition(".")
    definition = next((each for each in module.functions if each.node.name == lead.function), None)
    if definition is None or "." in method:
        return
    frame, callee = entries.load(m, _location(m, module), outer)
    node = entries.name_node(definition)
    if type(callee) is Class:
        receiver = entries.call(frame, callee, node)
        if type(receiver) is Instance:
            _open(m, receiver, definition)
        callee = attributes.load(frame, receiver, method, node)
    arguments = entries.arguments_for(frame, callee)
    calls.call(frame, callee, arguments, node)
    graph = _capture(frame, callee, arguments, node, owner)[0]
    # The rest is seen by the trace that assumes nothing of the state.
    graph.effects = [each for each in graph.effects if each.subject in graph.stores]


def _open(m: Machine, receiver: Instance, method: Definition) -> None:
    """Its other methods may have set any of their flags."""
    receiver.is_open = True
    others = [each for each in method.owner.methods if each is not method] if method.owner else []
    for name in sorted({name for each in others if each.short_name != "__init__" for name in each.node.field_writes}):
        if type(getattr(receiver.cells.get(name), "value", None)) is bool:
            receiver.cells[name] = m.unknown(abstract.BOOL)


def _location(m: Machine, module: Module) -> str:
    return imports.location_of(m.project.absolute_path(module.path))


def _capture(frame: Frame, callee: Value, arguments: Arguments, node: tree.Spanned, owner: str) -> tuple[Graph, Value]:
    graph = lifetime.begin(frame, node, Known("default"))
    graph.maker, graph.owner = "caller", owner
    result = calls.call(frame, callee, arguments, node)
    if frame.m.is_shallow:
        frame.m.escaped += [result, callee, *arguments.values()]
        graph.is_partly_hidden = True
    lifetime.end(frame, node, result)
    return graph, result
