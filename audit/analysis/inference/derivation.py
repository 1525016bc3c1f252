"""Finds out, from syntax, whether one variable of a function is always computed from another."""

from __future__ import annotations

from audit.analysis.program.modules import Definition
from audit.source import tree

_Sources = dict[str, list[tree.Expr]]
"""What is assigned to each variable."""


def is_computed_from(function: Definition, variable: str, origin: str) -> bool:
    """Or from the variable that `origin` is only another name for, as after `residual = x`."""
    sources = function.from_body(_sources)
    given = {each.name for each in function.node.parameters}
    match sources.get(origin):
        case [tree.Name(id=first)] if origin not in given:
            origin, is_alias = first, True
        case _:
            is_alias = False
    derived = {origin, *(sources.keys() - given)}
    while unrelated := {
        name
        for name in derived
        if (name != origin or is_alias) and not all(derived & _operands(each) for each in sources.get(name, ()))
    }:
        derived -= unrelated
    return origin in derived and variable in derived


def _sources(body: list[tree.Stmt]) -> _Sources:
    sources: _Sources = {}
    for node in tree.walk(body):
        if type(node) is tree.Assign and node.value is not None:
            bound = [(name, node.value) for target in node.targets for name in tree.bound_names(target)]
        elif isinstance(node, tree.Loop | tree.With | tree.Walrus) and node.target is not None:
            bound = [(name, tree.Opaque(0, 0, "unknown")) for name in tree.bound_names(node.target)]
        else:
            continue
        for name, source in bound:
            sources.setdefault(name, []).append(source)
    return sources


def _operands(node: tree.Expr | None) -> set[str]:
    """The variables whose data it uses, and not only their sizes."""
    match node:
        case tree.Name():
            return {node.id}
        case tree.Call():
            parts = [*node.arguments, *dict(node.keywords).values(), getattr(node.callee, "value", None)]
            return set() if _starts_afresh(node) else set().union(*map(_operands, parts))
        case tree.Arithmetic():
            return set().union(*map(_operands, node.operands))
        case tree.Subscript():
            return _operands(node.value)
    return set()


def _starts_afresh(call: tree.Call) -> bool:
    name = tree.sketch(call.callee).rpartition(".")[2]
    return name in ("len", "size", "numel", "dim") or "device" in dict(call.keywords)
