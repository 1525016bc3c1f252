"""Tells from names alone, cheaply and generously, which code is worth tracing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.program.resolver import Project
from audit.analysis.state.session import Session
from audit.source import tree

STORE = "="
"""Before a name that is written to, where the object is not a new one."""


def words_in(module: Module, block: Iterable[object]) -> set[str]:
    """The names, attributes, pairs such as `cuda.graph` and strings in some code, and in what it defines."""
    found: set[str] = set()
    for node in tree.walk(list(block)):
        if type(node) is tree.Define and node.is_class:
            cls = module.classes[node.index].node
            found |= words_in(module, [cls.bases, cls.decorators, cls.body])
        elif type(node) is tree.Define or type(node) is tree.Lambda:
            found |= words_of(module.functions[node.index])
        elif (
            type(word := getattr(node, "id", None) or getattr(node, "name", None) or getattr(node, "value", None))
            is str
        ):
            found.add(word)
        if type(node) is tree.Attribute and (
            holder := getattr(node.value, "id", None) or getattr(node.value, "name", None)
        ):
            found.add(f"{holder}.{node.name}")
        for target in _changed_by(node):
            found.update(STORE + each for each in words_in(module, [_last_part(target)]))
    return found


def _changed_by(node: object) -> Sequence[tree.Expr]:
    if type(node) is tree.Assign:
        return node.targets
    if type(node) is tree.Update or type(node) is tree.Delete:
        return [node.target]
    if type(node) is tree.Call and type(node.callee) is tree.Attribute and node.callee.name in tree.MUTATORS:
        return [node.callee.value]
    return node.arguments[1:2] if type(node) is tree.Call and tree.dotted(node.callee) == "setattr" else ()


def _last_part(target: tree.Expr) -> object:
    """A local variable is nobody else's concern."""
    if type(target) is tree.Subscript:
        return [_last_part(target.value), target.index]
    if type(target) is tree.Display:
        return [_last_part(each) for each in target.items]
    return (
        tree.Name(0, 0, target.name) if type(target) is tree.Attribute else [] if type(target) is tree.Name else target
    )


def words_of(function: Definition) -> set[str]:
    found = words_in(function.module, [function.body, function.node.decorators])
    if function.short_name == "__init__":
        return {each for each in found if not each.startswith(STORE)}
    return found.union(STORE + each for each in function.node.global_writes)


def words_of_any(definition: Definition | ClassDefinition) -> set[str]:
    if isinstance(definition, Definition):
        return words_of(definition)
    return words_in(definition.module, definition.node.body)


def leading_to(seeds: set[str], words: dict[str, set[str]]) -> list[str]:
    """The names whose code has one of the seeds, or the name of another such."""
    found: set[str] = set()
    while more := {name for name, own in words.items() if name not in found and not own.isdisjoint(seeds)}:
        found |= more
        seeds = {part for name in more for part in name.split(".") if name.endswith((part, f"{part}.__init__"))}
    return [name for name in words if name in found]


def imports_in(block: Iterable[tree.Stmt]) -> Iterator[tree.Import]:
    for statement in block:
        if type(statement) is tree.Import:
            yield statement
        for inner in tree.blocks(statement):
            yield from imports_in(inner)


def imported_files(project: Project, module: Module, node: tree.Import) -> list[str] | None:
    """Those of the project's that an import may bind something of. None if it is not of the project."""
    path = module.path
    location = project.relative(path, node.level, node.module) if node.level else project.absolute(path, node.module)
    if location is None:
        return None
    return [file for each in (location, f"{location}/{node.member}") if (file := project.file_at(each))]


def remembered_words(session: Session, function: Definition) -> set[str]:
    """An edit that brings no new word then changes nothing that was told from these."""
    return session.memo.ask(("words", function), set(), words_of, function)


def may_reach(session: Session, start: Module, names: tuple[str, ...], signs: frozenset[str]) -> bool:
    """Whether one of the signs is in the functions with these names, or in those that they name, here or imported."""
    return session.memo.ask(("may reach", start, names, signs), False, _may_reach, session, start, names, signs)


def _is_dead_end(session: Session, module: Module, signs: frozenset[str]) -> bool:
    """Whether it has none of the signs, and imports nothing of the project's."""
    if any(imported_files(session.project, module, each) for each in imports_in(module.summary.body)):
        return False
    heads = [[each.node.decorators for each in module.functions], [each.node.bases for each in module.classes]]
    return not module.spelling(
        *sorted(each.removeprefix(STORE).rpartition(".")[2] for each in signs)
    ) and signs.isdisjoint(words_in(module, heads))


def _leads_to(session: Session, definition: Definition | ClassDefinition) -> Iterable[str]:
    if isinstance(definition, Definition):
        return remembered_words(session, definition)
    return words_in(definition.module, definition.node.bases) | {"__init__", "__call__", "forward"}


def _may_reach(session: Session, start: Module, names: tuple[str, ...], signs: frozenset[str]) -> bool:
    project = session.project
    seen: dict[str, set[str]] = {}
    pending = [(start, {*names, "__init__"})]
    while pending:
        module, wanted = pending.pop()
        done, found = seen.setdefault(module.path, set()), set(wanted)
        if signs.isdisjoint(wanted) and session.memo.ask(
            ("dead end", module, signs), False, _is_dead_end, session, module, signs
        ):
            continue
        named: dict[str, list[Definition | ClassDefinition]] = {}
        defined: list[Definition | ClassDefinition] = [*module.functions, *module.classes]
        for definition in defined:
            named.setdefault(definition.short_name, []).append(definition)
        fresh = found - done
        while fresh:
            done |= fresh
            fresh = {word for name in fresh for each in named.get(name, ()) for word in _leads_to(session, each)}
            found |= fresh
            fresh -= done
        if not found.isdisjoint(signs):
            return True
        for node in (each for each in imports_in(module.summary.body) if each.name in found or each.name == "*"):
            for path in imported_files(project, module, node) or ():
                if not (asked := found | {node.member}) <= seen.get(path, set()) and (other := project.module(path)):
                    pending.append((other, asked))
    return False


def definitions_in(body: list[tree.Stmt]) -> dict[str, tree.Define]:
    return {each.name: each for statement in body for each in _definitions(statement)}


def _definitions(statement: tree.Stmt) -> list[tree.Define]:
    inner = [each for block in tree.blocks(statement) for part in block for each in _definitions(part)]
    return [statement] if type(statement) is tree.Define else inner


def without_definitions(body: list[tree.Stmt]) -> list[object]:
    parts: list[object] = []
    for statement in body:
        if type(statement) is tree.If:
            parts += [part for test, arm in statement.branches for part in (test, *without_definitions(arm))]
            parts += without_definitions(statement.otherwise)
        elif (
            type(statement) is not tree.Define
            and type(statement) is not tree.Import
            and type(statement) is not tree.Try
        ):
            parts.append(statement)
        elif type(statement) is tree.Try:
            parts += [part for block in tree.blocks(statement) for part in without_definitions(block)]
    return parts
