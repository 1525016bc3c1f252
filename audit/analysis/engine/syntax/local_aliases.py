"""Remembers which of a function's variables may name one object, so that a change through one shows in the others."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import (
    element_of,
    join,
    stored,
    values_of,
    with_fields,
)
from audit.analysis.domain.values import (
    NOTHING,
    UNKNOWN,
    Gated,
    Instance,
    Mapping,
    Seq,
    Value,
    options,
    plain,
)
from audit.analysis.engine.syntax import assignment, expressions
from audit.analysis.inference.aliases import any_item, is_container, unpacked
from audit.analysis.state.frame import Frame
from audit.source import tree

_ITEMS = "[]"
"""After a variable's name, among the aliases: its items."""
_HOLDERS = "<"
"""The same: the objects that may keep it."""
_COPIERS = frozenset({"copy", "deepcopy", "dict", "list", "set", "sorted"})


def names_of(frame: Frame, node: tree.Expr) -> set[str]:
    """The dotted names that may mean the same object."""
    name = tree.dotted(node)
    return {name, *map(tree.dotted, frame.variables.aliases.get(name, ()))} - {""}


def pass_on(frame: Frame, name: str, value: Value) -> None:
    """The object that a variable names has changed."""
    aliases = frame.variables.aliases
    if name in aliases and type(value) is not Gated:
        _update_aliases(frame, name, plain(value))
    if name + _HOLDERS in aliases:
        _update_holders(frame, name, plain(value))
    if name + _ITEMS in aliases:
        _update_items(frame, name, plain(value))


def _update_aliases(frame: Frame, name: str, value: Value) -> None:
    """They may still name the same object."""
    aliases = frame.variables.aliases
    others = aliases.pop(name)
    for other in others:
        before = expressions.peek(frame, other)
        if type(value) in map(type, options(before)) and before != value:
            assignment.update(frame, other, join(before, value))
    aliases[name] = others


def _update_items(frame: Frame, name: str, container: Value) -> None:
    """The variables that it was built from may still name its items."""
    found = (
        element_of(container)
        if type(container) is Seq
        else values_of(container)
        if type(container) is Mapping
        else NOTHING
    )
    for variable in map(tree.dotted, frame.variables.aliases[name + _ITEMS]):
        before = frame.state.locals.get(variable, UNKNOWN)
        for item in (each for each in options(found) if type(each) is type(before) and each != stored(before)):
            if getattr(item, "cls", None) == getattr(before, "cls", None):
                frame.state.locals[variable] = join(before, item)
        if origins.is_cut(lost := origins.strongest(*options(found))) and variable in frame.state.locals:
            frame.state.locals[variable] = lost


def _update_holders(frame: Frame, name: str, container: Value) -> None:
    """The objects that were built from it may keep it."""
    for variable in map(tree.dotted, frame.variables.aliases[name + _HOLDERS]):
        if type(holder := frame.state.locals.get(variable)) is Instance:
            held = {**(holder.born or {}), **holder.fields}.items()
            alike = {field: join(each, container) for field, each in held if type(each) is type(container)}
            frame.state.locals[variable] = with_fields(holder, alike)


def note(frame: Frame, name: str, value: Value, source: tree.Expr | None) -> None:
    aliases = frame.variables.aliases
    for other in aliases.pop(name, ()):
        if others := aliases.get(tree.dotted(other)):
            others[:] = [each for each in others if tree.dotted(each) != name]
    aliases.pop(name + _ITEMS, None)
    aliases.pop(name + _HOLDERS, None)
    if type(source) is tree.Display or type(source) is tree.DictDisplay:
        written = source.items if isinstance(source, tree.Display) else [each for _, each in source.entries]
        if items := [each for each in written if _is_mutable(frame.state.locals.get(tree.dotted(each), UNKNOWN))]:
            aliases[name + _ITEMS] = items
    if type(source) is tree.Call and tree.sketch(source.callee).rpartition(".")[2] not in _COPIERS:
        _note_given(frame, tree.Name(source.start, source.end, name), value, source)
    if source is not None and (_is_mutable(value) or is_container(value)):
        _note_same(frame, name, source)


def _note_same(frame: Frame, name: str, source: tree.Expr) -> None:
    aliases = frame.variables.aliases
    if others := [each for each in tree.meanings(source) if tree.root_name(each) not in ("", name)]:
        aliases[name] = others
    for other in (each for each in others if type(each) is tree.Name):
        aliases.setdefault(other.id, []).append(tree.Name(other.start, other.end, name))


def note_loop(frame: Frame, target: tree.Expr, iterable: tree.Expr) -> None:
    note_unpacked(frame, target, any_item(iterable))


def note_unpacked(frame: Frame, target: tree.Expr, source: tree.Expr) -> None:
    """What is stored in an object is found on demand, so only containers are tied to where they came from."""
    for name, part in unpacked(target, source) if frame.policy.passes_details or frame.policy.lists_stores else ():
        if is_container(frame.state.locals.get(name, UNKNOWN)):
            _note_same(frame, name, part)


def _note_given(frame: Frame, variable: tree.Name, result: Value, call: tree.Call) -> None:
    """A call may return a container that it is given, or an object that keeps it."""
    aliases = frame.variables.aliases
    for argument in (*call.arguments, *dict(call.keywords).values()):
        given = frame.state.locals.get(argument.id) if type(argument) is tree.Name else None
        if given is None or type(given) is Instance or not _is_mutable(given):
            continue
        if type(result) is Instance:
            aliases.setdefault(tree.dotted(argument) + _HOLDERS, []).append(variable)
        elif type(result) is type(given) and result in (given, stored(given)) and argument != variable:
            aliases.setdefault(variable.id, []).append(argument)
            aliases.setdefault(tree.dotted(argument), []).append(variable)


def _is_mutable(value: Value) -> bool:
    return type(value) in (Mapping, Instance) or (type(value) is Seq and value.kind != "tuple")
