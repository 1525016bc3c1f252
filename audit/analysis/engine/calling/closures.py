"""Creates functions and classes where they are defined, and applies their decorators."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import given
from audit.analysis.domain.held_functions import with_functions
from audit.analysis.domain.lattice import aged, function, join, join_all
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    UNKNOWN,
    Class,
    External,
    Fields,
    Function,
    Instance,
    Partial,
    Unknown,
    Value,
    Wrapped,
    options,
    plain,
)
from audit.analysis.domain.wrappers import KERNEL, is_callable, is_function
from audit.analysis.engine.calling import binding, calls
from audit.analysis.engine.syntax import expressions
from audit.analysis.inference import aliases, classes, usage
from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.state.frame import Frame
from audit.source import tree


def create(frame: Frame, definition: Definition) -> Function:
    node = definition.node
    if not node.nested and node.kind != "lambda":
        return Function(definition)
    defaults = {
        binding.DEFAULT + each.name: expressions.evaluate(frame, each.default)
        for each in node.parameters
        if each.default is not None and type(each.default) is not tree.Literal and node.kind != "method"
    }
    frame.summary.closures[definition] = function(Function(definition), defaults)
    return refresh(frame, frame.summary.closures[definition])


def refresh(frame: Frame, made: Function, enclosing: tuple[Definition, ...] = ()) -> Function:
    """A function that was made in this frame sees its variables as they are now."""
    definition, own = made.definition, frame.summary.closures
    closure = dict(made.closure)
    for name in definition.node.free:
        value = frame.state.locals.get(name)
        if type(value) is Function and value.definition in own:
            if value.definition in (*enclosing, definition):
                value = Function(value.definition)
            elif len(enclosing) <= frame.session.limits.closure_nesting:
                value = refresh(frame, value, (*enclosing, definition))
        if value is not None and name not in frame.variables.globals:
            closure[name] = _as_others_leave_it(frame, definition, name, aged(value))
    refreshed = function(made, closure) if closure else Function(definition)
    if not enclosing:
        own[definition] = refreshed
    return refreshed


def rebound(frame: Frame, name: str) -> None:
    """A function that has been put in a container or an object still sees the variable."""
    readers = {each for each in frame.summary.closures if name in each.node.free}

    def refreshed(made: Function) -> Function:
        return refresh(frame, made) if made.definition in readers else made

    for variable, value in list(frame.state.locals.items()) if readers else ():
        if type(value) is not Function and (changed := with_functions(value, refreshed)) is not value:
            frame.state.locals[variable] = changed


def _as_others_leave_it(frame: Frame, reader: Definition, name: str, value: Value) -> Value:
    """Another function of the same enclosure may put something else to call in a variable."""
    is_shared = frame.definition is not None and name in frame.definition.node.shared
    if not is_shared or name in reader.node.global_writes or not any(map(is_function, leaves(value))):
        return value
    if aliases.is_container(value):
        return aliases.opened(value)
    setters = [each for each in frame.module.spelling(name) if name in each.node.global_writes and each.node.nested]
    return join(value, UNKNOWN) if any(usage.rebinds(each, name) for each in setters) else value


def create_class(frame: Frame, definition: ClassDefinition) -> Class:
    if not definition.node.nested:
        return classes.class_of(frame.session, definition)
    closure = Fields(
        {name: aged(plain(frame.state.locals[name])) for name in definition.node.free if name in frame.state.locals}
    )
    for method in definition.methods:
        create(frame, method)
    return classes.build(frame, definition, closure)


def decorate(frame: Frame, value: Value, decorators: list[tree.Expr]) -> Value:
    for node in reversed(decorators):
        maker = expressions.peek(frame, node.callee if type(node) is tree.Call else node)
        if any(_matters(frame, option) for option in options(maker)):
            decorator = expressions.evaluate(frame, node)
            results = [_apply(frame, option, value, node) for option in options(decorator)]
            # One option is the compiler, and the others stand in where it is not installed.
            value = KERNEL if KERNEL in results else join_all(results)
    return value


def _matters(frame: Frame, decorator: Value) -> bool:
    while type(decorator) is Partial:
        decorator = decorator.function
    if type(decorator) is External:
        return calls.is_modelled(frame.session, decorator.name)
    if type(decorator) is Function or type(decorator) is Class:
        module = decorator.definition.module
        # The survey looks at the decorated function anyway, so a distant wrapper matters only if it guards or captures.
        return (
            frame.policy.follows_registrations
            or module is frame.module
            or frame.session.project.is_about_capture(module.path)
        )
    return isinstance(decorator, Wrapped) or type(decorator) is Instance or origins.is_cut(decorator)


def _apply(frame: Frame, decorator: Value, value: Value, node: tree.Expr) -> Value:
    """Where the result can't be followed, the decorator is taken to leave the function as it is."""
    if origins.is_cut(decorator):
        return join(value, decorator)
    if type(decorator) is Unknown or not (is_callable(decorator) or type(decorator) is External):
        return value
    path = frame.state.path
    result = plain(calls.call(frame, decorator, given(value), node))
    frame.state.path = path
    return join_all(
        [aged(option) if is_callable(option) or origins.is_cut(option) else value for option in options(result)]
    )
