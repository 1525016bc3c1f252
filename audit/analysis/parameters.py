"""Binds a call's arguments to a function's parameters, keeping only what is worth a summary of its own."""

from __future__ import annotations

from audit.analysis import classes, expressions, guessing, types
from audit.analysis.arguments import Arguments
from audit.analysis.events import Purpose
from audit.analysis.frame import Frame
from audit.analysis.interpreter import Interpreter
from audit.analysis.lattice import join, join_all, keep, many, mapping, outdated, relabel, sequence, surely, widen
from audit.analysis.modules import Definition
from audit.analysis.placement import arrays_in, leaves
from audit.analysis.values import (
    AGED,
    BOOL,
    DEVICE,
    FRESH,
    GUESSED,
    HOST,
    NO_FIELDS,
    NONE,
    NOTHING,
    SEALED,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Device,
    Either,
    Function,
    Host,
    Instance,
    Mapping,
    Object,
    Partial,
    Seq,
    Symbol,
    Unknown,
    Value,
    Wrapped,
    const,
    options,
    plain,
)
from audit.source import tree

DEFAULT = "="
"""The prefix under which a nested function's closure holds its defaults."""
_CALLABLES = (Function, Partial, Class, Wrapped)


def generic(interpreter: Interpreter, function: Function) -> tuple[Value, ...]:
    """What the function itself says about each parameter."""
    definition = function.definition
    fallback = (UNKNOWN,) * len(definition.node.parameters)
    return interpreter.memo.ask(definition, fallback, _generic, interpreter, definition)


def _generic(interpreter: Interpreter, definition: Definition) -> tuple[Value, ...]:
    values = [_declared(interpreter, definition, parameter) for parameter in definition.node.parameters]
    node, owner = definition.node, definition.owner
    decorators = classes.decorator_names(node.decorators)
    if (
        node.kind == "method"
        and owner
        and values
        and node.parameters[0].kind == "positional"
        and "staticmethod" not in decorators
    ):
        cls = classes.class_of(interpreter, owner)
        takes_class = "classmethod" in decorators or definition.short_name in ("__new__", "__init_subclass__")
        values[0] = cls if takes_class else Instance(cls, False, FRESH if definition.short_name == "__init__" else AGED)
    return tuple(values)


def _declared(interpreter: Interpreter, definition: Definition, parameter: tree.Parameter) -> Value:
    module, default = definition.module, parameter.default
    value = UNKNOWN if parameter.annotation is None else types.annotated(interpreter, module, parameter.annotation)
    if parameter.kind in ("*", "**"):
        return many("tuple", value) if parameter.kind == "*" else mapping({}, STR, value)
    if type(value) is Unknown and type(default) is tree.Literal and type(default.value) is bool:
        value = BOOL
    if hint := interpreter.hint(parameter.name):
        value = guessing.named(hint, value)
    if parameter.uses:
        value = keep(
            value,
            lambda each: (
                guessing.from_uses(interpreter, module, each, parameter.uses) if type(each) is Unknown else each
            ),
        )
    if type(value) is not Unknown:
        if tree.TESTED_FOR_NONE in parameter.uses or (type(default) is tree.Literal and default.value is None):
            value = join(value, NONE)
        if tree.TESTED_FOR_TYPE in parameter.uses:
            is_guess = type(value) is Array and parameter.annotation is None
            value = UNKNOWN if is_guess else join(value, UNKNOWN)
    return value


def _default(interpreter: Interpreter, function: Function, parameter: tree.Parameter) -> Value:
    node = parameter.default
    if node is None:
        return UNKNOWN
    if type(node) is tree.Literal:
        return const(node.value)
    if (captured := function.closure.get(DEFAULT + parameter.name)) is not None:
        return captured
    key = "default", function.definition, parameter.name
    return interpreter.memo.ask(key, UNKNOWN, _evaluate_default, interpreter, function.definition, node)


def _evaluate_default(interpreter: Interpreter, definition: Definition, node: tree.Expr) -> Value:
    frame = Frame(interpreter, definition.module, definition.node.name)
    frame.class_body = definition.owner if definition.node.kind == "method" else None
    value = outdated(interpreter.logic, expressions.evaluate(frame, node))
    # A mutable default is shared between calls.
    return widen(value) if type(value) is Mapping or (type(value) is Seq and value.kind != "tuple") else value


def bind(
    frame: Frame, function: Function, arguments: Arguments, purpose: Purpose
) -> tuple[tuple[Value, ...], dict[str, tree.Expr]]:
    """The value of each parameter, and the expression that was written for it."""
    interpreter, definition = frame.interpreter, function.definition
    declared = generic(interpreter, function)
    positional, keywords = arguments.positional, dict(arguments.keywords)
    values: list[Value] = []
    nodes, used = {}, 0
    is_open = arguments.more is not None or arguments.more_keywords is not None
    for parameter, declaration in zip(definition.node.parameters, declared, strict=True):
        name, kind, node = parameter.name, parameter.kind, None
        value: Value
        if kind == "positional" and used < len(positional):
            value, node = positional[used], arguments.nodes[used]
            used += 1
        elif kind == "*":
            extra = [_crossing(frame, each) for each in positional[used:]]
            value = (
                sequence("tuple", extra)
                if arguments.more is None
                else many("tuple", join_all([*extra, arguments.more]))
            )
            node = tree.Display(
                0, 0, "tuple", [each or tree.Opaque(0, 0, "unknown") for each in arguments.nodes[used:]]
            )
        elif kind == "**":
            entries: dict[Value, Value] = {const(key): _crossing(frame, each) for key, each in keywords.items()}
            value = mapping(entries) if arguments.more_keywords is None else mapping(entries, STR, UNKNOWN)
        elif name in keywords:
            value, node = keywords.pop(name), arguments.keyword_nodes.get(name)
        elif is_open:
            value = arguments.more if kind == "positional" and arguments.more and parameter.default is None else UNKNOWN
        else:
            value = _default(interpreter, function, parameter)
        if node is not None:
            nodes[name] = node
        if not frame.thorough:
            values.append(_for_survey(frame, definition, value, declaration, is_receiver=not values))
        elif definition is frame.definition:
            values.append(types.refine(widen(value), declaration))
        elif purpose is Purpose.BROADLY or (purpose is Purpose.VALUE and not frame.symbolic):
            values.append(_outline(types.refine(_crossing(frame, value), declaration), declaration, purpose))
        else:
            values.append(types.refine(_crossing(frame, value), declaration))
    return tuple(values), nodes


def _crossing(frame: Frame, value: Value) -> Value:
    """A constant goes into a callee only if it is the kind that chooses a branch."""
    if type(value) is not Const or frame.symbolic:
        return UNKNOWN if value is NOTHING else value
    if isinstance(text := value.value, str) and value.type != "ellipsis":
        is_word = text.isidentifier() or text.startswith("cuda:") or "::" in text or text.replace("-", "").isalpha()
        return value if value.type == "str" and is_word and len(text) <= 80 else STR
    return value if text is None or text in (-1, 0, 1) or value.type == "ellipsis" else widen(value)


def _outline(value: Value, declared: Value, purpose: Purpose) -> Value:
    """Only what decides whether there is a site, or where a call goes."""
    if type(value) is Symbol:
        return relabel(value, _outline(value.value, declared, purpose))
    if type(value) is Array:
        if purpose is Purpose.VALUE:
            return value
        expected = arrays_in(declared)
        return _coarse(value) if not expected or is_informative(value, declared) else expected[0]
    if type(value) is Instance:
        is_plain = value.age == AGED and not any(
            map(_is_telling, (*(value.born or {}).values(), *value.fields.values()))
        )
        return Instance(value.cls, value.exact) if is_plain else value
    if type(value) is Either:
        outline = keep(value, lambda option: _outline(option, declared, purpose))
        return declared if not value.conditions and set(options(outline)) <= set(options(declared)) else outline
    if type(value) is Unknown:
        return value if value.hint == "host" else declared if type(declared) is Unknown else UNKNOWN
    if type(value) is Const and (value.type in ("bool", "none") or (value.type == "str" and purpose is Purpose.VALUE)):
        return value
    if type(value) is Const or type(value) is Host:
        return declared if type(declared) is Host else widen(value)
    return value


def _is_telling(field: Value) -> bool:
    """Whether a field says more than running its class's constructor on unknown arguments would."""
    field = surely(field)
    return type(field) is Symbol or any(
        type(each) in (Function, Partial) or (type(each) is Array and each.place == HOST) for each in options(field)
    )


def _for_survey(frame: Frame, definition: Definition, value: Value, declared: Value, *, is_receiver: bool) -> Value:
    if is_receiver and type(declared) is Instance and type(value) is Instance and definition.node.kind == "method":
        if value.age == SEALED:
            return Instance(declared.cls, False, SEALED)
        is_foreign = value.cls.definition.module is not definition.module
        says_more = (value.age == FRESH and value.exact) or any(
            is_informative(each, UNKNOWN) for each in (value.born or {}).values()
        )
        return value if says_more and not is_foreign else declared
    if not is_informative(value, declared):
        return declared
    return keep(types.refine(value, declared), _coarse)


def _coarse(value: Value) -> Value:
    if type(value) is Array:
        return Array(
            value.library, value.place, "bool" * (value.dtype == "bool"), 0 if value.rank == 0 else None, value.pinned
        )
    if type(value) is Instance and value.age == AGED and value.born is None:
        return Instance(value.cls, False)
    return value if type(value) is Const and value.type in ("bool", "none") else widen(value)


def is_informative(value: Value, declared: Value) -> bool:
    """Whether the survey could find more by knowing this argument."""
    if type(value) is Array:
        expected = arrays_in(declared)
        if not expected or expected[0].place == GUESSED:
            return value.place != GUESSED or not expected
        moved = value.place in (DEVICE, HOST) and value.place != expected[0].place
        return moved or value.rank == 0 or (value.dtype == "bool" and expected[0].dtype != "bool")
    if type(value) is Either:
        return bool(value.conditions) or any(is_informative(option, declared) for option in value.options)
    if type(value) is Seq or type(value) is Mapping:
        inner = next((leaf for leaf in leaves(declared) if leaf != NONE), UNKNOWN)
        return any(is_informative(leaf, inner) for leaf in leaves(value))
    if type(value) is Instance:
        known = value.fields if value.age == FRESH else value.born or NO_FIELDS
        return any(type(plain(each)) is not Instance and is_informative(each, UNKNOWN) for each in known.values())
    if type(value) is Device:
        return value.place in (DEVICE, HOST)
    is_gpu_object = type(value) is Object and value.type.startswith(("cupy", "torch.cuda", "numba"))
    return type(declared) is Unknown and (type(value) in _CALLABLES or is_gpu_object)
