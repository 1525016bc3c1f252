"""Makes functions, and runs them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from audit.analysis.program.modules import Definition
from audit.analysis.tracing.evaluator.lookup import namespaces
from audit.analysis.tracing.evaluator.objects import calls, classes, declarations, shortcuts, type_checkers
from audit.analysis.tracing.evaluator.syntax import conditions, expressions, forking, statements
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    OTHER_KEYS,
    Arguments,
    Choice,
    Class,
    Function,
    Generator,
    Holder,
    Items,
    Known,
    Scope,
    Source,
    Tensor,
    Unknown,
    Value,
    given,
    is_none,
    leaves,
)
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import RESULT, Frame, Gap
from audit.analysis.tracing.recording import host, lifetime, omissions
from audit.source import tree

_MOST_ALIKE = 6
"""A function that has called itself so often with the same arguments is going round."""


def create(frame: Frame, index: int) -> Function:
    m, source = frame.m, frame.module.source
    assert source is not None
    function = Function(m.trail.tick(), source.functions[index], frame.module, frame.scope)
    enclosing = (frame.twin or frame).function
    function.owner = enclosing.owner if enclosing else frame.names if type(frame.names) is Class else None
    # An import leaves them for later, since each may lead to another file.
    if m.trail.clock > 0 or frame.scope is not None:
        for parameter in function.definition.node.parameters:
            if parameter.default is not None and type(parameter.default) is not tree.Literal:
                function.defaults[parameter.name] = expressions.evaluate(frame, parameter.default)
    return function


def define(frame: Frame, index: int) -> Value:
    function = create(frame, index)
    return decorate(frame, function, function.definition.node.decorators)


def decorate(frame: Frame, value: Value, decorators: Sequence[tree.Expr]) -> Value:
    for node in reversed(decorators):
        if type_checkers.is_one(frame.m, frame.module, node):
            continue
        decorator = expressions.evaluate(frame, node)
        if any(_is_unread(frame, each) for each in leaves(decorator)):
            _forget_defaults(frame, value)
        if not all(type(each) is Unknown for each in leaves(decorator)):
            result = calls.call(frame, decorator, given(value), node)
            # What can't be read is taken to leave the function as it is.
            value = forking.mapped(frame.m, result, partial(_unless_lost, plain=value))
    return value


def _unless_lost(result: Value, plain: Value) -> Value:
    return plain if type(result) is Unknown or is_none(result) else result


def _is_unread(frame: Frame, decorator: Value) -> bool:
    package = decorator.detail if type(decorator) is Unknown and decorator.source is Source.UNSEEN else ""
    return bool(package) and frame.module.is_project and not frame.m.index.is_word("plain_decorators", package)


def _forget_defaults(frame: Frame, decorated: Value) -> None:
    """A decorator may pass arguments of its own, from a file or the command line."""
    function = classes.lookup(frame.m, decorated, "__init__") if type(decorated) is Class else decorated
    for parameter in function.definition.node.parameters if type(function) is Function else ():
        if type(function) is Function and (default := default_of(frame, function, parameter)) is not None:
            setting = frame.m.unknown(source=Source.SETTING)
            function.defaults[parameter.name] = Choice(frame.m.tests.fresh(), default, setting)


def default_of(frame: Frame, function: Function, parameter: tree.Parameter) -> Value | None:
    node = parameter.default
    if parameter.name in function.defaults:
        return function.defaults[parameter.name]
    if node is None or type(node) is tree.Literal:
        return None if node is None else Known(node.value)
    with namespaces.importing(frame.m):
        home = namespaces.frame_of(frame.m, function.owner or function.module)
        function.defaults[parameter.name] = expressions.evaluate(home, node)
    return function.defaults[parameter.name]


def bind(frame: Frame, function: Function, arguments: Arguments) -> Scope:
    m = frame.m
    scope = Scope(m.trail.tick(), function.scope)
    cells, positional, keywords = scope.cells, arguments.positional, arguments.keywords
    used, count = 0, len(positional)
    for parameter in function.definition.node.parameters:
        name, kind = parameter.name, parameter.kind
        if kind == "positional" and used < count:
            cells[name] = positional[used]
            used += 1
        elif kind == "*":
            cells[name] = Items(tuple(positional[used:]), (arguments.more,) if arguments.more else ())
        elif kind == "**":
            named = {each.name for each in function.definition.node.parameters[used:] if each.kind[0] != "*"}
            cells[name] = table = m.new_dict({key: each for key, each in keywords.items() if key not in named})
            if arguments.more_keywords is not None:
                table.cells[OTHER_KEYS] = arguments.more_keywords
        elif (value := keywords.get(name)) is not None and type(value) is not Choice:
            cells[name] = value
        else:
            cells[name] = _left_out(frame, function, parameter, arguments, value)
    return scope


def _left_out(
    frame: Frame, function: Function, parameter: tree.Parameter, arguments: Arguments, perhaps: Value | None
) -> Value:
    m = frame.m
    if perhaps is not None and ABSENT not in leaves(perhaps):
        return perhaps
    default = default_of(frame, function, parameter)
    if perhaps is not None:
        return forking.mapped(m, perhaps, lambda each: default if each is ABSENT and default else each)
    more = (arguments.more if parameter.kind == "positional" else None) or arguments.more_keywords
    if type(more) is Unknown and more.source is Source.OUTSIDE and not function.module.is_model:
        more = declarations.declared(frame, function, parameter)
    elif type(more) is Unknown:
        more = Unknown(m.tests.token(more.token, parameter.name), more.kind, more.source, more.origins, more.detail)
    if more is None or default is None:
        return more or default or m.unknown(source=Source.UNSEEN)
    is_given = conditions.undecided(m, m.token_of("given", more), more)
    return forking.mapped(m, is_given, lambda each: more if getattr(each, "value", False) else default)


def invoke(frame: Frame, function: Function, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if arguments.positional and not function.module.is_project and not function.module.is_model:
        if (definition := function.definition) not in m.verdicts:
            m.verdicts[definition] = _only_documents(definition)
        if m.verdicts[definition]:
            return arguments.positional[0]
    scope = bind(frame, function, arguments)
    if m.graph is not None and not function.module.is_model:
        type_checkers.validate(frame, function, scope, node)
        _mark_defaults(frame, function, scope, arguments, node)
    if not function.definition.node.is_generator:
        return _enter(frame, function, scope, node, None)

    def run(consumer: Frame, at: tree.Spanned, take: Callable[[Value], None]) -> None:
        copy = Scope(m.trail.tick(), scope.parent)
        copy.cells.update(scope.cells)
        _enter(consumer, function, copy, at, take)

    generator = Generator(m.trail.tick(), run)
    generator.cells["<scope>"] = scope
    return generator


def _mark_defaults(frame: Frame, function: Function, scope: Scope, arguments: Arguments, node: tree.Spanned) -> None:
    """In a call with `**options`, each default stands in for an entry that the options may get later."""
    graph = frame.m.graph
    if graph is None or not graph.spread:
        return
    while frame.module.is_model and (site := frame.site) is not None and frame.caller is not None:
        frame, node = frame.caller, site
    if (options := graph.spread.get(id(node))) is None:
        return
    for position, parameter in enumerate(function.definition.node.parameters):
        is_by_position = parameter.kind == "positional" and position < len(arguments.positional)
        if parameter.default is not None and not is_by_position and (name := parameter.name) not in options.cells:
            scope.cells[name] = host.in_place_of(frame, options, name, scope.cells[name], node)


def _only_documents(definition: Definition) -> bool:
    """A decorator that builds a docstring. Some read their whole package to do it."""
    body, parameters = definition.body, definition.node.parameters
    result = body[-1].value if body and type(body[-1]) is tree.Return else None
    if type(result) is not tree.Name or not parameters or result.id != parameters[0].name:
        return False
    nodes = list(tree.walk(body))
    targets = [tree.dotted(target) for each in nodes if type(each) is tree.Assign for target in each.targets]
    changed = {name for name in targets if name and name.partition(".")[0] == result.id}
    return changed == {f"{result.id}.__doc__"} and not any(getattr(each, "id", "") == "setattr" for each in nodes)


def _enter(
    frame: Frame, function: Function, scope: Scope, node: tree.Spanned, sink: Callable[[Value], None] | None
) -> Value:
    m, definition, module = frame.m, function.definition, function.module
    m.check_budget()
    if frame.depth >= m.limits.trace_depth:
        m.note(frame, node, Gap("limit", definition.short_name, "trace_depth"))
        m.cuts.add("trace_depth")
        return Unknown(m.tests.fresh(), source=Source.CUT, detail="trace_depth")
    callee = Frame(m, module, definition.node.name, frame, node)
    callee.function, callee.scope, callee.sink = function, scope, sink
    if module.is_model:
        return _run(callee)
    if module.is_project:
        m.ran.add(definition)
        omissions.note_call(callee)
        if m.graph is not None:
            m.graph.ran.add(definition)
    elif m.graph is not None:
        m.graph.enters_package = True
    active = m.active.setdefault(definition, [])
    if len(active) > 1 and _is_going_round(callee, active):
        m.note(frame, node, Gap("outside", definition.short_name))
        return m.unknown(source=Source.LIBRARY)
    callee.forks = frame.forks if not frame.module.is_project else m.trail.forks
    callee.path = m.tests.path
    active.append(callee)
    try:
        return _run(callee) if sink is not None else shortcuts.run(callee, _run)
    finally:
        active.pop()


def _is_going_round(callee: Frame, active: list[Frame]) -> bool:
    """Whether an outer call of the function was given the same, as far as what decides the recursion is known."""

    def outline(frame: Frame, is_exact: bool) -> list[object]:
        assert frame.function is not None and frame.scope is not None
        values = [frame.scope.cells.get(each.name) for each in frame.function.definition.node.parameters]
        return [
            (each.value if is_exact else Known) if type(each) is Known
            else each if isinstance(each, Holder) and type(each) is not Tensor and each.born < active[0].began
            else (len(each.known), len(each.extra)) if type(each) is Items
            else each if isinstance(each, Holder) and type(each) is not Tensor and is_exact
            else type(each)
            for each in values
        ]  # fmt: skip

    path, own = callee.m.tests.path, outline(callee, True)
    if len(active) >= _MOST_ALIKE and all(outline(each, True) == own for each in active[-_MOST_ALIKE:]):
        return True
    return (
        any(len(path) > len(outer.path) and outline(outer, False) == outline(callee, False) for outer in active[-2:])
        and len({len(each.path) for each in active}) > 1
    )


def _result_of_no_branch(callee: Frame) -> Value:
    """It has taken none of the branches that return, so the trace has misjudged a test, and missed what one does."""
    m, function = callee.m, callee.function
    assert function is not None and callee.stepped_over is not None
    if not any(type(each) is tree.Return and each.value for each in tree.walk(function.definition.body)):
        return NONE
    m.note(callee, callee.stepped_over, Gap("unknown", function.definition.short_name))
    return m.unknown(source=Source.UNSEEN)


def _run(callee: Frame) -> Value:
    m, scope, function = callee.m, callee.scope, callee.function
    assert scope is not None and function is not None
    trail, events = m.trail, len(m.events)
    try:
        if not statements.run(callee, function.definition.body):
            trail.write(scope, RESULT, NONE if callee.stepped_over is None else _result_of_no_branch(callee))
    except Dead:
        if trail.forks or trail.parked:
            forking.rejoin(m, callee, False)
        else:
            # Every path seems to raise, in a program that works eagerly.
            for event in m.events[events:]:
                event.is_failing = False
            if m.graph is not None and m.graph.born > callee.began:
                m.is_doubted = True
                lifetime.end(m.graph.start.frame, m.graph.start.node)
            return m.unknown(source=Source.UNSEEN)
    else:
        if trail.parked:
            forking.rejoin(m, callee, True)
    m.finished.add(function.definition)
    return m.resolve(scope.cells.get(RESULT) or m.unknown(source=Source.UNSEEN))
