"""Finds out, from syntax, whether a container that is kept under one name is changed under another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from audit.analysis.domain.lattice import element_of, is_mutable, join, keep, many, mapping, values_of
from audit.analysis.domain.placement import arrays_in, leaves
from audit.analysis.domain.values import UNKNOWN, Array, Class, Function, Mapping, Seq, Value, options, plain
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
    in_partials: list[tuple[str, tree.Expr, int | str]]
    bound: set[str]
    """A method that changes it is kept, and not called."""
    kept: set[tuple[str, str]]
    """Each field of `self` with the variable that is assigned to it."""
    handed_on: set[str]
    """To any call, whole or in part."""
    returned: set[str]


def is_container(value: Value) -> bool:
    return any(map(is_mutable, options(value)))


def holds_container(value: Value) -> bool:
    """It is one, or is a tuple with one in it."""
    tuples = [each for each in options(value) if type(each) is Seq and each.kind == "tuple"]
    return is_container(value) or any(holds_container(item) for each in tuples for item in each.items or (each.rest,))


def is_plain_container(value: Value) -> bool:
    return type(value) is Mapping or (type(value) is Seq and value.kind == "list")


def opened(value: Value) -> Value:
    """After anything may have been put in it. One that holds arrays is taken to get more arrays."""
    if all(type(each) is Array for each in leaves(value)) and list(leaves(value)):
        return value

    def open_up(each: Value) -> Value:
        if type(each) is Mapping:
            arrays = {key: join(entry, UNKNOWN) for key, entry in each.entries.items() if arrays_in(entry)}
            return mapping(arrays, UNKNOWN, join(values_of(each), UNKNOWN))
        return many(each.kind, join(element_of(each), UNKNOWN)) if type(each) is Seq and is_container(each) else each

    return keep(value, open_up)


def changing(session: Session, codes: Iterable[AnyCode], name: str) -> tuple[AnyCode, ...]:
    """Those that fill it through a variable or a callee. A field is named `self.name`."""
    return tuple(
        code
        for code in codes
        if name in code.from_body(_flow).changed_by_alias or _is_changed_by_callee(session, code, name)
    )


def fills_one_named(session: Session, code: Code, name: str) -> bool:
    """Whether it fills a variable or another object's attribute of that name, in any way."""
    flow = code.from_body(_flow)
    targets = [each.value for each in code.from_body(usage.changed_in_place) if type(each) is tree.Attribute]
    changed = {*flow.changed, *map(name_of, targets)}
    spelt = {each for each in (*changed, *(each[0] for each in flow.passed)) if each.rpartition(".")[2] == name}
    return any(each in changed or _is_changed_by_callee(session, code, each) for each in spelt - {f"self.{name}"})


def is_default_of_filler(session: Session, module: Module, name: str) -> bool:
    return any(
        tree.dotted(each.default) == name and is_seen_to_fill(session, function, each.name)
        for function in module.functions
        for each in function.node.parameters
    )


def gives_away(session: Session, codes: Iterable[Code], name: str) -> bool:
    """Whether one of them leaves it with something that fills it later: its `append`, a `partial` or an object."""
    for code in codes:
        flow = code.from_body(_flow)
        if _has(flow.bound, name):
            return True
        if any(
            _has({each}, name) and _fills_argument(session, code, callee, slot)
            for each, callee, slot in flow.in_partials
        ):
            return True
        if any(
            _has({each}, name) and _is_kept_to_fill(session, code, callee, slot) for each, callee, slot in flow.passed
        ):
            return True
    return False


def _is_kept_to_fill(session: Session, caller: Code, callee: tree.Expr, slot: int | str) -> bool:
    for cls in (each for each in options(_meant_by(session, caller, callee)) if type(each) is Class):
        if type(constructor := classes.member(session, cls, "__init__")) is Function:
            parameter = _parameter_at(constructor.definition, slot, is_bound=True)
            kept = {field for field, source in constructor.definition.from_body(_flow).kept if source == parameter}
            methods = [each for owner in classes.lineage(cls) for each in owner.definition.methods] if kept else []
            if any(kept & each.from_body(_flow).changed for each in methods):
                return True
    return False


def may_fill(function: Definition, parameter: str) -> bool:
    """Itself, or by passing it on."""
    flow = function.from_body(_flow)
    return parameter in flow.changed or parameter in flow.handed_on


def is_filled_as(session: Session, argument: Value, function: Definition, parameter: str) -> bool:
    return is_container(plain(argument)) and is_seen_to_fill(session, function, parameter)


def is_seen_to_fill(session: Session, function: Definition, parameter: str) -> bool:
    """Itself, or through a plain function or a method of its own class."""
    return session.memo.ask(("fills", function, parameter), False, _is_changed, session, function, parameter)


def _is_changed(session: Session, code: Code, name: str) -> bool:
    return name in code.from_body(_flow).changed or _is_changed_by_callee(session, code, name)


def handing_out(session: Session, codes: Iterable[Code], name: str) -> list[Definition]:
    """Those that return it to code that fills it. A name that begins with a dot is of any object."""
    getters = [code for code in codes if isinstance(code, Definition) and _has(code.from_body(_flow).returned, name)]
    return [each for each in getters if is_result_changed(session, each)]


def _has(spelt: set[str], name: str) -> bool:
    return any(each.endswith(name) and each != f"self{name}" for each in spelt) if name[0] == "." else name in spelt


def is_result_changed(session: Session, function: Definition) -> bool:
    return session.memo.ask(("result changed", function), False, _is_result_changed, session, function)


def _is_result_changed(session: Session, function: Definition) -> bool:
    name = function.short_name
    if any(each.endswith("property") for each in classes.decorator_names(function.node.decorators)):
        return bool(session.project.mentioning(STORED + name)) or any(
            f"self.{name}" in each.from_body(_flow).changed for each in function.module.spelling(name)
        )
    return bool(changing_result(session, function))


def changing_result(session: Session, function: Definition) -> list[Code]:
    name = function.short_name
    modules = [session.project.module(path) for path, _ in session.project.mentioning(CALLED + name)]
    codes = [code for module in (function.module, *filter(None, modules)) for code in usage.spelling(module, name)]
    return [code for code in dict.fromkeys(codes) if _is_changed(session, code, f"{name}()")]


def _is_changed_by_callee(session: Session, code: Code, name: str) -> bool:
    passed = code.from_body(_flow).passed
    return any(_fills_argument(session, code, callee, slot) for each, callee, slot in passed if each == name)


def _fills_argument(session: Session, caller: Code, callee: tree.Expr, slot: int | str) -> bool:
    """Of a plain function, or of a method of the caller's own class."""
    is_bound = tree.root_name(callee) == "self"
    functions = [each.definition for each in options(_meant_by(session, caller, callee)) if type(each) is Function]
    return any(is_seen_to_fill(session, each, _parameter_at(each, slot, is_bound=is_bound)) for each in functions)


def _parameter_at(function: Definition, slot: int | str, *, is_bound: bool) -> str:
    names = [each.name for each in function.node.parameters[is_bound:]]
    return slot if isinstance(slot, str) else names[slot] if slot < len(names) else ""


def _meant_by(session: Session, caller: Code, callee: tree.Expr) -> Value:
    if tree.root_name(callee) != "self":
        module = caller if isinstance(caller, Module) else caller.module
        return session.plugins.evaluate(Frame(session, module, "<module>"), callee)
    if isinstance(caller, Module) or caller.owner is None:
        return UNKNOWN
    name = tree.dotted(callee).removeprefix("self.")
    return classes.member(session, classes.class_of(session, caller.owner), name) or UNKNOWN


def _flow(body: list[tree.Stmt]) -> _Flow:
    flow, sources = _Flow(set(), set(), [], [], set(), set(), set(), set()), []
    for node in tree.walk(body):
        if type(node) is tree.Return and node.value is not None:
            flow.returned.add(name_of(node.value))
        elif type(node) is tree.Assign and node.value is not None:
            sources += [pair for target in node.targets for pair in unpacked(target, node.value)]
            flow.bound.update(_bound_mutators([node.value]))
            pairs = [pair for target in node.targets for pair in _paired(target, node.value)]
            flow.kept.update(
                (tree.dotted(field), tree.dotted(each)) for field, each in pairs if type(field) is tree.Attribute
            )
        elif type(node) is tree.Loop and node.target is not None:
            sources += unpacked(node.target, any_item(node.source))
        elif type(node) is tree.Update and type(node.value) in (tree.Display, tree.Comprehension, tree.DictDisplay):
            flow.changed.add(name_of(node.target))
        elif type(node) is tree.Call:
            _note_call(flow, node)
    flow.changed.update(name_of(each) for each in usage.changed_in_place(body) if _fills(each))
    aliased = [(variable, name_of(each)) for variable, source in sources for each in tree.meanings(source)]
    flow.changed_by_alias.update(source for variable, source in aliased if variable in flow.changed)
    flow.changed.update(flow.changed_by_alias)
    flow.handed_on.update([source for variable, source in aliased if variable in flow.handed_on])
    return flow


def _note_call(flow: _Flow, call: tree.Call) -> None:
    given: list[tuple[int | str, tree.Expr]] = [*enumerate(call.arguments), *call.keywords]
    if not usage.only_reads(call):
        parts = [part for _, each in given for part in getattr(each, "items", [each])]
        flow.handed_on.update(name_of(each.value if type(each) is tree.Starred else each) for each in parts)
    flow.bound.update(_bound_mutators(each for _, each in given))
    if tree.dotted(call.callee).endswith("partial") and call.arguments:
        preset: list[tuple[int | str, tree.Expr]] = [*enumerate(call.arguments[1:]), *call.keywords]
        flow.in_partials.extend((tree.dotted(each), call.arguments[0], slot) for slot, each in preset)
    if tree.dotted(call.callee) and not usage.only_reads(call):
        named = [(slot, each) for slot, each in given if tree.dotted(each) or type(each) is tree.Call]
        flow.passed.extend((name_of(each), call.callee, slot) for slot, each in named)


def _bound_mutators(nodes: Iterable[tree.Expr]) -> list[str]:
    return [name_of(each.value) for each in nodes if type(each) is tree.Attribute and each.name in tree.MUTATORS]


def _paired(target: tree.Expr, source: tree.Expr) -> Iterable[tuple[tree.Expr, tree.Expr]]:
    if type(target) is tree.Display and type(source) is tree.Display:
        return zip(target.items, source.items, strict=False)
    return [(target, source)]


def unpacked(target: tree.Expr, source: tree.Expr) -> Iterator[tuple[str, tree.Expr]]:
    """Each variable that an assignment binds, with an expression for what it gets."""
    if type(target) is tree.Name:
        yield target.id, source
    for position, item in enumerate(target.items) if type(target) is tree.Display else ():
        written = source.items if type(source) is tree.Display and type(target) is tree.Display else []
        part = tree.Subscript(source.start, source.end, source, tree.Literal(0, 0, position))
        yield from unpacked(item, written[position] if position < len(written) else part)


def any_item(iterable: tree.Expr) -> tree.Expr:
    """An expression for what a loop over it gives."""
    span, unknown = (iterable.start, iterable.end), tree.Opaque(0, 0, "int")
    match iterable:
        case tree.Call(callee=tree.Attribute(value=table, name="values" | "items" as view)):
            item = tree.Subscript(*span, table, unknown)
            return item if view == "values" else tree.Display(*span, "tuple", [unknown, item])
        case tree.Call(callee=tree.Name(id="enumerate"), arguments=[items, *_]):
            return tree.Display(*span, "tuple", [unknown, any_item(items)])
        case tree.Call(callee=tree.Name(id="zip"), arguments=columns):
            return tree.Display(*span, "tuple", [any_item(each) for each in columns])
        case tree.Call(callee=tree.Name(id="list" | "reversed" | "sorted"), arguments=[items]):
            return any_item(items)
    return tree.Subscript(*span, iterable, unknown)


def _fills(target: tree.Expr) -> bool:
    return type(target) is tree.Subscript or (type(target) is tree.Attribute and target.name == "__dict__")


def name_of(part: tree.Expr) -> str:
    """The name of the container that it is, or that it is an item of."""
    part = tree.as_subscript(part)
    while type(part) is tree.Subscript or (type(part) is tree.Attribute and part.name == "__dict__"):
        part = tree.as_subscript(part.value)
    if type(part) is tree.Call:
        return f"{part.callee.name if type(part.callee) is tree.Attribute else tree.dotted(part.callee)}()"
    return tree.dotted(part)
