"""What a function says about its own parameters."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import join, keep, many, mapping
from audit.analysis.domain.values import (
    AGED,
    BOOL,
    FRESH,
    NONE,
    STR,
    UNKNOWN,
    Array,
    External,
    Function,
    Instance,
    Origin,
    Unknown,
    Value,
    options,
)
from audit.analysis.inference import classes, declared_types, guessing
from audit.analysis.library.index import is_standard
from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import STORED

_DEFAULTS = ("__defaults__", "__kwdefaults__")


def generic(session: Session, function: Function) -> tuple[Value, ...]:
    """What the function itself says about each parameter."""
    definition = function.definition
    fallback = (UNKNOWN,) * len(definition.node.parameters)
    return session.memo.ask(definition, fallback, _generic, session, definition)


def _generic(session: Session, definition: Definition) -> tuple[Value, ...]:
    values = [_declared(session, definition, parameter) for parameter in definition.node.parameters]
    node, owner = definition.node, definition.owner
    decorators = classes.decorator_names(node.decorators)
    if (
        node.kind == "method"
        and owner
        and values
        and node.parameters[0].kind == "positional"
        and "staticmethod" not in decorators
    ):
        cls = classes.class_of(session, owner)
        takes_class = "classmethod" in decorators or definition.short_name in ("__new__", "__init_subclass__")
        values[0] = cls if takes_class else Instance(cls, False, FRESH if definition.short_name == "__init__" else AGED)
    return tuple(values)


def _declared(session: Session, definition: Definition, parameter: tree.Parameter) -> Value:
    module, default = definition.module, parameter.default
    value = UNKNOWN if parameter.annotation is None else declared_types.annotated(session, module, parameter.annotation)
    if parameter.kind in ("*", "**"):
        return many("tuple", value) if parameter.kind == "*" else mapping({}, STR, value)
    if type(value) is Unknown and type(default) is tree.Literal and type(default.value) is bool:
        value = BOOL
    if hint := session.hint(parameter.name):
        value = guessing.named(hint, value)
    if uses := definition.usage.uses[parameter.name]:
        value = keep(
            value,
            lambda each: guessing.from_uses(session, module, each, uses) if type(each) is Unknown else each,
        )
    if type(value) is not Unknown:
        if tree.TESTED_FOR_NONE in uses or (type(default) is tree.Literal and default.value is None):
            value = join(value, NONE)
        if tree.TESTED_FOR_TYPE in uses:
            is_guess = type(value) is Array and parameter.annotation is None
            value = UNKNOWN if is_guess else join(value, UNKNOWN)
    return value


def handed(session: Session, definition: Definition, parameter: tree.Parameter) -> Unknown:
    """What a caller who is out of sight gives it: perhaps a tensor, unless its default or its name says otherwise."""
    default = parameter.default
    if (default is not None and getattr(default, "value", "") is not None) or session.is_size(parameter.name):
        return Unknown()
    inputs = definition.node.parameters[definition.node.kind == "method" :]
    is_the_input = definition.short_name == "forward" and bool(inputs) and inputs[0].name == parameter.name
    return origins.ELEMENT if is_the_input else origins.HANDED


def has_open_defaults(session: Session, definition: Definition | ClassDefinition) -> bool:
    """Whether code that is out of sight may supply an argument in place of a default."""
    key = "open defaults", definition
    return session.policy.trusts_constants and session.memo.ask(key, False, _has_open_defaults, session, definition)


def _has_open_defaults(session: Session, definition: Definition | ClassDefinition) -> bool:
    frame = Frame(session, definition.module, "<module>")
    for node in definition.node.decorators:
        maker = session.plugins.evaluate(frame, node.callee if type(node) is tree.Call else node)
        if any(_is_unread(session, each) for each in options(maker)):
            return True
    if isinstance(definition, ClassDefinition):
        return False
    if definition.short_name == "__init__" and definition.owner and has_open_defaults(session, definition.owner):
        return True
    paths = [path for name in _DEFAULTS for path, _ in session.project.mentioning(STORED + name)]
    return any(
        tree.dotted(node.value).rpartition(".")[2] == definition.short_name
        for module in filter(None, map(session.project.module, paths))
        for node in tree.walk([module.summary.body, *(each.body for each in module.spelling(*_DEFAULTS))])
        if type(node) is tree.Attribute and node.name in _DEFAULTS
    )


def _is_unread(session: Session, decorator: Value) -> bool:
    if type(decorator) is External and not is_standard(decorator.name) and session.index.row(decorator.name) is None:
        return not session.index.is_word("plain_decorators", decorator.name.partition(".")[0])
    return type(decorator) is Unknown and decorator.origin is Origin.MISSING_PACKAGE
