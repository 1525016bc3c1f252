"""Finds out, from syntax, whether a container that is kept under one name is changed under another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from audit.analysis.domain.lattice import element_of, join, keep, many, mapping, values_of
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import UNKNOWN, Array, Function, Mapping, Seq, Value, options
from audit.analysis.inference import classes, usage
from audit.analysis.inference.usage import Code
from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import CALLED, STORED

AnyCode = TypeVar("AnyCode", bound=Code)


class _Flow(NamedTuple):
    """Of one piece of code. A container goes by its dotted name, and the result of a call as `name()`."""

    changed: set[str]
    changed_by_alias: set[str]
    passed: list[tuple[str, tree.Expr, int | str]]
    """Each with the callee, and the position or the keyword."""
    returned: set[str]


def is_container(value: Value) -> bool:
    return any(type(each) is Mapping or (type(each) is Seq and each.kind != "tuple") for each in options(value))


def is_plain_container(value: Value) -> bool:
    return type(value) is Mapping or (type(value) is Seq and value.kind == "list")


def opened(value: Value) -> Value:
    """After anything may have been put in it. One that holds arrays is taken to get more arrays."""
    if all(type(each) is Array for each in leaves(value)) and list(leaves(value)):
        return value

    def open_up(each: Value) -> Value:
        if type(each) is Mapping:
            return mapping({}, UNKNOWN, join(values_of(each), UNKNOWN))
        return many(each.kind, join(element_of(each), UNKNOWN)) if type(each) is Seq and is_container(each) else each

    return keep(value, open_up)


def changing(session: Session, codes: Iterable[AnyCode], name: str) -> tuple[AnyCode, ...]:
    """Those that fill it through a variable or a callee. A field is named `self.name`."""
    return tuple(
        code
        for code in codes
        if name in code.from_body(_flow).changed_by_alias or _is_changed_by_callee(session, code, name, ())
    )


def may_fill(function: Definition, parameter: str) -> bool:
    """Itself, or by passing it on."""
    flow = function.from_body(_flow)
    return parameter in flow.changed or any(name == parameter for name, _, _ in flow.passed)


def is_seen_to_fill(session: Session, function: Definition, parameter: str) -> bool:
    """Itself, or through a plain function or a method of its own class."""
    return session.memo.ask(("fills", function, parameter), False, _is_seen_to_fill, session, function, parameter)


def _is_seen_to_fill(session: Session, function: Definition, parameter: str) -> bool:
    return parameter in function.from_body(_flow).changed or _is_changed_by_callee(session, function, parameter, ())


def is_changed_by_callers(session: Session, codes: Iterable[Code], name: str) -> bool:
    """Whether one of these returns it to code that fills it."""
    getters = [code for code in codes if isinstance(code, Definition) and name in code.from_body(_flow).returned]
    return any(is_result_changed(session, each) for each in getters)


def is_result_changed(session: Session, function: Definition) -> bool:
    return session.memo.ask(("result changed", function), False, _is_result_changed, session, function)


def _is_result_changed(session: Session, function: Definition) -> bool:
    name = function.short_name
    if any(each.endswith("property") for each in classes.decorator_names(function.node.decorators)):
        return bool(session.project.mentioning(STORED + name)) or any(
            f"self.{name}" in each.from_body(_flow).changed for each in function.module.spelling(name)
        )
    paths = [path for path, _ in session.project.mentioning(CALLED + name)]
    modules = map(session.project.module, paths if len(paths) <= session.limits.writer_files else ())
    codes = [code for module in (function.module, *filter(None, modules)) for code in usage.spelling(module, name)]
    return any(f"{name}()" in code.from_body(_flow).changed for code in codes)


def _is_changed_by_callee(session: Session, code: Code, name: str, callers: tuple[Code, ...]) -> bool:
    for passed, callee, slot in code.from_body(_flow).passed if code not in callers else ():
        for function, is_bound in _callees(session, code, callee) if passed == name else ():
            names = [each.name for each in function.node.parameters[is_bound:]]
            parameter = slot if isinstance(slot, str) else names[slot] if slot < len(names) else ""
            if parameter in function.from_body(_flow).changed:
                return True
            if len(callers) < session.limits.value_calls and _is_changed_by_callee(
                session, function, parameter, (*callers, code)
            ):
                return True
    return False


def _callees(session: Session, code: Code, callee: tree.Expr) -> Iterator[tuple[Definition, bool]]:
    """A plain function, or a method of the caller's own class."""
    if type(callee) is tree.Name:
        module = code if isinstance(code, Module) else code.module
        found = session.plugins.evaluate(Frame(session, module, "<module>"), callee)
        yield from ((each.definition, False) for each in options(found) if type(each) is Function)
    elif type(callee) is tree.Attribute and isinstance(code, Definition) and code.owner is not None:
        method = classes.member(session, classes.class_of(session, code.owner), callee.name)
        if type(method) is Function:
            yield method.definition, True


def _flow(body: list[tree.Stmt]) -> _Flow:
    flow, sources = _Flow(set(), set(), [], set()), []
    for node in tree.walk(body):
        if type(node) is tree.Return and node.value is not None:
            flow.returned.add(_whole(node.value))
        elif type(node) is tree.Assign and node.value is not None:
            sources += [(each.id, _whole(node.value)) for each in node.targets if type(each) is tree.Name]
        elif type(node) is tree.Call and "." not in tree.dotted(node.callee).removeprefix("self."):
            given: list[tuple[int | str, tree.Expr]] = [*enumerate(node.arguments), *node.keywords]
            flow.passed.extend((tree.dotted(each), node.callee, slot) for slot, each in given if tree.dotted(each))
    flow.changed.update(_whole(each) for each in usage.changed_in_place(body) if _fills(each))
    flow.changed_by_alias.update(source for variable, source in sources if variable in flow.changed)
    flow.changed.update(flow.changed_by_alias)
    return flow


def _fills(target: tree.Expr) -> bool:
    return type(target) is tree.Subscript or (type(target) is tree.Attribute and target.name == "__dict__")


def _whole(part: tree.Expr) -> str:
    """The name of the container that it is, or that it is an item of."""
    while type(part) is tree.Subscript or (type(part) is tree.Attribute and part.name == "__dict__"):
        part = part.value
    if type(part) is tree.Call:
        return f"{part.callee.name if type(part.callee) is tree.Attribute else tree.dotted(part.callee)}()"
    return tree.dotted(part)
