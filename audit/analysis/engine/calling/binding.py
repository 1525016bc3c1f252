"""Binds a call's arguments to a function's parameters."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    is_hazard,
    is_mutable,
    join,
    join_all,
    many,
    mapping,
    outdated,
    sequence,
    widen,
)
from audit.analysis.domain.placement import arrays_in, doubted, leaves
from audit.analysis.domain.values import (
    FRESH,
    NOTHING,
    STR,
    UNKNOWN,
    Const,
    Either,
    Function,
    Host,
    Instance,
    Mapping,
    Origin,
    Seq,
    Unknown,
    Value,
    const,
    plain,
)
from audit.analysis.engine.calling import abstraction
from audit.analysis.engine.lookup import callers
from audit.analysis.engine.syntax import expressions
from audit.analysis.inference import aliases, cut_objects, declared_types, parameters, usage
from audit.analysis.program.modules import Definition
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree

DEFAULT = "="
"""The prefix under which a nested function's closure holds its defaults."""


class _Passing(msgspec.Struct, frozen=True, gc=False):
    """An argument, and all that decides how much of it a callee is told."""

    value: Value
    declared: Value
    is_written: bool
    is_receiver: bool
    purpose: Purpose
    is_recursive: bool
    is_distant: bool
    outlines_arrays: bool
    keeps_constants: bool


def _default(session: Session, function: Function, parameter: tree.Parameter) -> Value:
    node = parameter.default
    if node is None:
        return UNKNOWN
    if type(node) is tree.Literal:
        return const(node.value)
    if (captured := function.closure.get(DEFAULT + parameter.name)) is not None:
        return captured
    key = "default", function.definition, parameter.name
    return session.memo.ask(key, UNKNOWN, _evaluate_default, session, function.definition, node)


def _evaluate_default(session: Session, definition: Definition, node: tree.Expr) -> Value:
    frame = Frame(session, definition.module, definition.node.name)
    frame.class_body = definition.owner if definition.node.kind == "method" else None
    value = outdated(session.logic, expressions.evaluate(frame, node))
    # A mutable default is shared between calls.
    return widen(value) if is_mutable(value) else value


def bind(
    frame: Frame,
    function: Function,
    arguments: Arguments,
    purpose: Purpose,
    *,
    with_scalars: bool = False,
    in_outline: bool = False,
) -> tuple[tuple[Value, ...], dict[str, tree.Expr]]:
    """The value of each parameter, and the expression that was written for it."""
    session, definition = frame.session, function.definition
    is_method = definition.node.kind == "method"
    is_forward = is_method and definition.short_name == "forward" and frame.policy.presumes_gpu
    manner = purpose, definition is frame.definition, in_outline, frame.scope.outlining
    values: list[Value] = []
    nodes = {}
    for (parameter, value, node), declared in zip(
        match(frame, function, arguments), parameters.generic(session, function), strict=True
    ):
        if node is not None:
            nodes[parameter.name] = node
        is_written = value is None or type(node) is tree.Literal
        if value is None and parameters.has_open_defaults(session, definition):
            value, is_written = widen(_default(session, function, parameter)), False
        value = value or _default(session, function, parameter)
        is_receiver = is_method and not values
        value = declared_types.as_meant_for(value, declared, is_one_of_several=frame.scope.polymorphic)
        if is_forward and type(value) is Unknown and value.origin < Origin.ARGUMENT and not is_written:
            value = origins.carried(value, parameters.handed(session, definition, parameter))
        if not frame.policy.passes_details:
            if with_scalars and (type(value) is Const or type(value) is Host):
                chooses = value.type in ("bool", "none") or (type(value) is Const and abstraction.is_word(value))
                value = value if chooses else widen(value)
            elif frame.policy.lists_stores and aliases.is_filled_as(session, value, definition, parameter.name):
                value = widen(plain(value))
            else:
                value = abstraction.for_survey(session, definition, value, declared, is_receiver=not values)
            values.append(value)
            continue
        is_detailed = purpose is Purpose.SITES or purpose is Purpose.REGIONS
        if not is_detailed and _is_pack(frame, value, node) and parameter.name not in usage.spread_by(definition):
            value = abstraction.unpacked(session, value)
        is_test = is_written and _is_number(value) and is_detailed and parameter.name in usage.tested_bare(definition)
        passing = _Passing(value, declared, is_written, is_receiver, *manner, frame.symbolic or is_test)
        values.append(session.memo.repeat(passing, _as_told, session, passing))
    return tuple(values), nodes


def _is_number(value: Value) -> bool:
    return type(value) is Const and value.type in ("int", "float")


def _is_pack(frame: Frame, value: Value, node: tree.Expr | None) -> bool:
    """The `args` or `kwargs` that the caller passes on to something, or a part of it."""
    if type(value) not in (Seq, Mapping, Either) or type(node) is not tree.Name or frame.definition is None:
        return False
    source = frame.variables.sources.get(node.id)
    return not usage.spread_by(frame.definition).isdisjoint((node.id, tree.root_name(source) if source else node.id))


def _as_told(session: Session, passing: _Passing) -> Value:
    declared, is_receiver = passing.declared, passing.is_receiver
    cut_objects.note(session, passing.value, declared)
    value = abstraction.trimmed(session, passing.value, declared, is_receiver=is_receiver)
    if passing.is_recursive:
        # A function that rebuilds a tree of containers would be run on ever deeper ones.
        value = origins.strongest(*leaves(value)) if passing.is_distant and _holds_only_cuts(value) else value
        return declared_types.refine(widen(value), declared)
    if passing.is_distant and not (is_receiver and type(value) is Instance and value.age == FRESH):
        return abstraction.least(session, value, declared)
    if passing.purpose is Purpose.MEGAMORPHIC:
        return abstraction.broadly(session, value, declared, is_written=passing.is_written, is_receiver=is_receiver)
    if passing.outlines_arrays:
        value = abstraction.with_outlined_arrays(session, value, declared)
    value = declared_types.refine(abstraction.crossing(value, keeps_constants=passing.keeps_constants), declared)
    is_for_value = passing.purpose is Purpose.VALUE and not passing.keeps_constants
    return abstraction.for_value(session, value, declared) if is_for_value else value


def _holds_only_cuts(value: Value) -> bool:
    hazards = list(filter(is_hazard, leaves(value)))
    return bool(hazards) and all(type(each) is Unknown for each in hazards)


def as_given(frame: Frame, function: Function, arguments: Arguments) -> tuple[Value, ...]:
    """With nothing left out."""
    pairs = zip(match(frame, function, arguments), parameters.generic(frame.session, function), strict=True)
    return tuple(
        declared_types.refine(plain(value or _default(frame.session, function, parameter)), declared)
        for (parameter, value, _), declared in pairs
    )


def fits(definition: Definition, arguments: Arguments) -> bool:
    """False if the call would raise TypeError."""
    node = definition.node
    kinds = {each.kind for each in node.parameters}
    named = [each for each in node.parameters if each.kind in ("positional", "keyword")]
    count = min(len(arguments.positional), sum(each.kind == "positional" for each in named))
    if count < len(arguments.positional) and "*" not in kinds:
        return False
    remaining = named[count:]
    if "**" not in kinds and not arguments.keyword_nodes.keys() <= {each.name for each in remaining}:
        return False
    is_open = arguments.more is not None or arguments.more_keywords is not None
    return is_open or all(each.default is not None or each.name in arguments.keywords for each in remaining)


def match(
    frame: Frame, function: Function, arguments: Arguments
) -> Iterator[tuple[tree.Parameter, Value | None, tree.Expr | None]]:
    """Each parameter with its argument, which is None where the default is taken."""
    positional, keywords, used = arguments.positional, dict(arguments.keywords), 0
    for parameter in function.definition.node.parameters:
        name, kind = parameter.name, parameter.kind
        if kind == "positional" and used < len(positional):
            yield parameter, positional[used], arguments.nodes[used]
            used += 1
        elif kind == "*":
            extra, more = (
                [abstraction.crossing(each, keeps_constants=frame.symbolic) for each in positional[used:]],
                arguments.more,
            )
            written = [each or tree.Opaque(0, 0, "unknown") for each in arguments.nodes[used:]]
            value = sequence("tuple", extra) if more is None else many("tuple", join_all([*extra, more]))
            yield parameter, value, tree.Display(0, 0, "tuple", written)
        elif kind == "**":
            named = [(tree.Literal(0, 0, key), each) for key in keywords if (each := arguments.keyword_node(key))]
            yield parameter, _collected(frame, keywords, arguments), tree.DictDisplay(0, 0, [*named]) if named else None
        elif name in keywords:
            yield parameter, keywords.pop(name), arguments.keyword_node(name)
        elif arguments.more is not None or arguments.more_keywords is not None:
            yield parameter, _from_spread(frame, function.definition, parameter, arguments), None
        else:
            yield parameter, None, None


def _collected(frame: Frame, keywords: dict[str, Value], arguments: Arguments) -> Value:
    """Functions that each add a flag to `**kwargs` and pass it on would double their runs at every step."""
    written = keywords.keys() & arguments.keyword_nodes.keys()
    constants = sum(type(each) is Const for each in keywords.values())
    is_growing = bool(written) and constants > frame.session.limits.forwarded_flags
    entries: dict[Value, Value] = {
        const(name): widen(each)
        if is_growing and name not in written and type(each) is Const
        else abstraction.crossing(each, keeps_constants=frame.symbolic)
        for name, each in keywords.items()
    }
    return mapping(entries) if arguments.more_keywords is None else mapping(entries, STR, arguments.more_keywords)


def _from_spread(frame: Frame, definition: Definition, parameter: tree.Parameter, arguments: Arguments) -> Value:
    more = arguments.more if parameter.kind == "positional" and parameter.default is None else None
    # Which item of `*args` it gets is not known, so its own declaration says more than a mixture does.
    if more is not None and type(more) is not Unknown and doubted(more) is more:
        return more
    named, default = arguments.more_keywords or UNKNOWN, parameter.default
    if arguments.more is None and arrays_in(named) and (default is None or getattr(default, "value", "") is None):
        # Every keyword is an array.
        return join(named, UNKNOWN) if default else named
    source = origins.strongest(arguments.more or UNKNOWN, named)
    if source.origin is Origin.CUT:
        return source
    if source.origin < Origin.ARGUMENT:
        return UNKNOWN
    seen = callers.given_nearby(frame.session, definition, parameter) if frame.summary.is_caller else NOTHING
    return join(parameters.handed(frame.session, definition, parameter), seen)
