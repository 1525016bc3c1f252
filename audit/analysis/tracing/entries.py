"""Chooses where in a file to start a trace, and calls it the way someone out of sight would."""

from __future__ import annotations

from collections.abc import Iterable

from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.tracing.evaluator.lookup import imports
from audit.analysis.tracing.evaluator.objects import calls, classes, declarations
from audit.analysis.tracing.evaluator.syntax import statements
from audit.analysis.tracing.heap.objects import (
    Arguments,
    Bound,
    Class,
    Descriptor,
    Function,
    Globals,
    Instance,
    Known,
    Source,
    Value,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree
from audit.source.snippets import lower_snippet
from audit.source.spelling import spell


def caller(m: Machine, module: Globals) -> Frame:
    """It stands for code that is out of sight, so it is no part of a route."""
    stand_in = Globals(0, module.name, module.location, module.source)
    stand_in.is_project = stand_in.is_model = True
    return Frame(m, stand_in, "<caller>", None, None)


def outside(m: Machine) -> Value:
    return m.unknown(source=Source.OUTSIDE)


def run_script(m: Machine, location: str) -> None:
    m.script = location
    module = imports.at(m, location)
    assert module.source is not None
    module.born, module.cells["__name__"] = 0, Known("__main__")
    module.pending = {name: block for name, block in module.pending.items() if name == "*"}
    statements.run(Frame(m, module, "<module>", None, None), module.source.summary.body)


def load(m: Machine, location: str, name: str) -> tuple[Frame, Value]:
    """A definition of a module that has been imported, with the project's modules that that imports."""
    module = imports.at(m, location)
    assert module.source is not None
    for statement in module.source.summary.body:
        if (
            type(statement) is tree.Import
            and not statement.member
            and m.project.absolute(module.source.path, statement.module)
        ):
            imports.find(m, module, statement.module)
    frame, value = caller(m, module), imports.global_value(m, module, name.partition(".")[0])
    return frame, value or m.unknown(source=Source.UNSEEN)


def call(frame: Frame, callee: Value, node: tree.Spanned) -> Value:
    return calls.call(frame, callee, arguments_for(frame, callee), node)


def _unwrapped(m: Machine, callee: Value | None) -> tuple[Function | None, int]:
    """The function whose parameters are the callee's, and how many of them are already given."""
    if type(callee) is Class or (type(callee) is Instance and "__wrapped__" not in callee.cells):
        cls = callee.cls if isinstance(callee, Instance) else callee
        names = ("__init__",) if callee is cls else ("forward", "__call__")
        members = [classes.lookup(m, cls, name) for name in names] if type(cls) is Class else []
        return _unwrapped(m, next(filter(None, members), None))[0], 1
    if type(callee) is Bound or type(callee) is Descriptor:
        return _unwrapped(m, callee.function)[0], 1
    if isinstance(callee, Function | Instance) and "__wrapped__" in callee.cells:
        return _unwrapped(m, callee.cells["__wrapped__"])
    return callee if type(callee) is Function else None, 0


def arguments_for(frame: Frame, callee: Value) -> Arguments:
    m = frame.m
    function, given = _unwrapped(m, callee)
    anything = outside(m)
    if function is None or function.module.is_model:
        m.hurries = m.is_doubted = True
        return Arguments([], {}, anything, anything)
    arguments = Arguments([])
    for parameter in function.definition.node.parameters[given:]:
        value = declarations.declared(frame, function, parameter)
        if parameter.kind == "positional":
            arguments.positional.append(value)
        elif parameter.kind == "keyword":
            arguments.keywords[parameter.name] = value
        else:
            setattr(arguments, "more" if parameter.kind == "*" else "more_keywords", anything)
    return arguments


def assume(m: Machine, texts: Iterable[str]) -> None:
    """`a.b == 1` gives `a.b` its value. Any other assumption decides the test that is spelt like it."""
    pending = [lower_snippet(text) for text in texts]
    while pending:
        node, holds = pending.pop(), True
        if type(node) is tree.Logic and node.operator == "and":
            pending += node.operands
            continue
        while type(node) is tree.Unary:
            node, holds = node.operand, not holds
        m.assumed[f"bool({spell(node)})"] = Known(holds)
        if type(node) is tree.Compare and len(node.operators) == 1:
            left, right = node.operands
            if node.operators[0] in ("==", "is") and holds and type(right) is tree.Literal:
                m.assumed[spell(left)] = Known(right.value)
            for ours, theirs in (("==", "!="), ("is", "is not"), ("in", "not in")):
                if node.operators[0] in (ours, theirs):
                    opposite = theirs if node.operators[0] == ours else ours
                    m.assumed[f"bool({spell(left)} {opposite} {spell(right)})"] = Known(not holds)
        elif not holds:
            m.assumed[spell(node)] = Known(False)


def name_node(definition: Definition | ClassDefinition) -> tree.Spanned:
    return tree.Name(definition.node.start, definition.node.end, definition.short_name)
