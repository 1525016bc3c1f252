"""Cuts a body down to the statements that matter to one store or one call.

Running the rest would read every file that it imports from.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from audit.analysis.program.modules import Module
from audit.source import tree


def around(
    module: Module, body: list[tree.Stmt], words: tuple[str, ...], *, with_fillers: bool = False
) -> list[tree.Stmt]:
    """The statements that have one of the words, and those that set the variables that these read.

    A filler is a call that is made for its effect, on such a variable or with one.
    """
    parts = [(each, _names(module, _own_parts(each))) for each in _flat(body)]
    kept = {id(each) for each, names in parts if _has_word(module, each, words)}
    needed: set[str] = set()
    while fresh := {name for each, names in parts if id(each) in kept for name in names} - needed:
        needed |= fresh
        kept.update(id(each) for each, _ in parts if not needed.isdisjoint(_set_by(each)))
        kept.update(id(each) for each, _ in parts if with_fillers and not needed.isdisjoint(_filled_by(each)))
    return _rebuilt(body, kept)


def _flat(block: list[tree.Stmt]) -> Iterator[tree.Stmt]:
    for statement in block:
        yield statement
        for inner in tree.blocks(statement):
            yield from _flat(inner)


def _own_parts(statement: tree.Stmt) -> object:
    """Without the blocks inside it."""
    match statement:
        case tree.If():
            return [test for test, _ in statement.branches]
        case tree.Loop():
            return [statement.source, statement.target if type(statement.target) is tree.Attribute else None]
        case tree.With():
            return statement.manager
    return [] if type(statement) is tree.Try else statement


def _has_word(module: Module, statement: tree.Stmt, words: tuple[str, ...]) -> bool:
    parts = _own_parts(statement)
    if type(statement) is tree.Define:
        parts = (module.classes if statement.is_class else module.functions)[statement.index].node.decorators
    encoded = tree.encode(parts)
    return any(word.encode() in encoded for word in words)


def _names(module: Module, parts: object) -> set[str]:
    """Variables, and the fields of `self`."""
    found = set()
    for node in tree.walk(parts):
        if type(node) is tree.Lambda or (type(node) is tree.Define and not node.is_class):
            found.update(module.functions[node.index].node.free)
        elif type(node) is tree.Name or type(node) is tree.Attribute:
            found.add(_variable(node))
    return found - {"self", ""}


def _variable(node: tree.Expr) -> str:
    while type(node) is tree.Subscript or (type(node) is tree.Attribute and tree.dotted(node.value) != "self"):
        node = node.value
    return tree.dotted(node)


def _set_by(statement: tree.Stmt) -> list[str]:
    targets: list[tree.Expr | None] = []
    match statement:
        case tree.Define() | tree.Import():
            return [statement.name]
        case tree.Assert() if _tests_a_type(statement.test):
            return [_variable(each) for each in tree.walk(statement.test) if type(each) is tree.Name]
        case tree.Assign():
            targets = [*statement.targets]
        case tree.Update() | tree.Loop() | tree.With():
            targets = [statement.target]
        case tree.Evaluate(value=tree.Call(callee=tree.Attribute() as callee)) if callee.name in tree.MUTATORS:
            targets = [callee.value]
    return [name for each in filter(None, targets) for name in tree.bound_names(each) or [_variable(each)]]


def _filled_by(statement: tree.Stmt) -> list[str]:
    if type(statement) is not tree.Evaluate or type(call := statement.value) is not tree.Call:
        return []
    receiver = [call.callee.value] if type(call.callee) is tree.Attribute else []
    return [tree.dotted(each) for each in (*receiver, *call.arguments, *dict(call.keywords).values())]


def _tests_a_type(test: tree.Expr) -> bool:
    return any(type(each) is tree.Name and each.id == "isinstance" for each in tree.walk(test))


def _rebuilt(block: list[tree.Stmt], kept: set[int]) -> list[tree.Stmt]:
    result: list[tree.Stmt] = []
    for statement in block:
        inner = [_rebuilt(each, kept) for each in tree.blocks(statement)]
        if id(statement) in kept or any(inner):
            result.append(_with_blocks(statement, inner, id(statement) in kept))
    return result


def _with_blocks(statement: tree.Stmt, blocks: list[list[tree.Stmt]], keeps_head: bool) -> tree.Stmt:
    """A head that does not matter becomes a test of unknown outcome, so that every store is seen."""
    unknown = tree.Opaque(0, 0, "unknown")
    match statement:
        case tree.If():
            tests = [test if keeps_head or _tests_a_type(test) else unknown for test, _ in statement.branches]
            return tree.If(list(zip(tests, blocks, strict=False)), blocks[-1])
        case tree.Loop() if keeps_head:
            return replace(statement, body=blocks[0], otherwise=blocks[1])
        case tree.With() if keeps_head:
            return replace(statement, body=blocks[0])
        case tree.Return(value=value) if value is not None:
            return tree.Evaluate(value)
    return tree.If([(unknown, each) for each in blocks], []) if blocks else statement
