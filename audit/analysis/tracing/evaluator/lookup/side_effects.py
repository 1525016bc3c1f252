"""Picks the statements of a module that do something to other modules when it is imported."""

from __future__ import annotations

from collections.abc import Container, Iterator

from audit.analysis.program.modules import Module
from audit.source import tree


def of(source: Module, *, runs_calls: bool) -> list[tree.Stmt]:
    """Without `runs_calls`, only those that spell what they change."""
    body = source.summary.body
    replaced = {_attribute_set(source, each) for each in _flattened(body)} - {""}

    def counts(statement: tree.Stmt) -> bool:
        match statement:
            case tree.Evaluate(value=tree.Call(callee=callee)):
                is_on_import = type(callee) is tree.Attribute and _is_imported(source, callee)
                return runs_calls or is_on_import or tree.dotted(callee) == "setattr"
            case tree.Assign(targets=[tree.Name()], value=tree.Attribute(name=name)):
                # `original = library.f` has to be read before the patch that calls it is made.
                return name in replaced
            case tree.Assign(targets=[tree.Attribute() | tree.Subscript() as target, *_]):
                return _is_imported(source, target)
            case tree.Loop():
                return runs_calls and any(pick(block) for block in tree.blocks(statement))
        return False

    def pick(block: list[tree.Stmt]) -> list[tree.Stmt]:
        found: list[tree.Stmt] = []
        for statement in block:
            if type(statement) is tree.If:
                found.append(
                    tree.If([(test, pick(arm)) for test, arm in statement.branches], pick(statement.otherwise))
                )
            elif type(statement) is tree.Try or type(statement) is tree.With:
                found += pick(statement.body) if runs_calls else []
            elif counts(statement):
                found.append(statement)
        return found

    return pick(body)


def setting(source: Module, names: Container[str]) -> list[tree.Stmt]:
    """The top-level statements that set or call an attribute of one of these names, or call another module's setter."""

    def counts(statement: tree.Stmt) -> bool:
        match statement:
            case tree.Evaluate(value=tree.Call(callee=tree.Attribute() as callee, arguments=arguments)):
                is_setter = callee.name.startswith("set_") and all(type(each) is tree.Literal for each in arguments)
                return callee.name in names or (is_setter and _is_imported(source, callee))
            case tree.Assign(targets=[tree.Attribute(name=name), *_]):
                return name in names
        return False

    return list(filter(counts, source.summary.body))


def idle_imports(source: Module) -> list[tree.Import]:
    """Of whole modules that no function uses, so they may be there for what importing them does."""
    imports = [each for each in source.summary.body if type(each) is tree.Import and not each.member]
    return [each for each in imports if not source.spelling(each.name)]


def names_that_change(source: Module, changed: str, *, runs_calls: bool) -> list[str]:
    """The names of the module that call a writer of one of its globals as they are bound, such as a decorator."""
    writers = {each.node.name.partition(".")[0] for each in source.writers.get(changed, ())}
    found: list[str] = []
    for statement in _flattened(source.summary.body) if writers else ():
        used: list[tree.Expr] = []
        bound: list[str] = []
        if type(statement) is tree.Define and statement.is_class:
            node = source.classes[statement.index].node
            used, bound = [*node.decorators, *node.bases, *(each for _, each in node.keywords)], [statement.name]
        elif type(statement) is tree.Define:
            used, bound = source.functions[statement.index].node.decorators, [statement.name]
        elif type(statement) is tree.Assign and type(statement.value) is tree.Call and runs_calls:
            used, bound = [statement.value], tree.bound_names(statement.targets[0])
        if any(type(each) is tree.Name and each.id in writers for each in tree.walk(used)):
            found += bound
            writers.update(bound)
    return found


def _attribute_set(source: Module, statement: tree.Stmt) -> str:
    target = statement.targets[0] if type(statement) is tree.Assign else None
    return target.name if type(target) is tree.Attribute and _is_imported(source, target) else ""


def _is_imported(source: Module, node: tree.Expr) -> bool:
    first = source.bindings.get(tree.root_name(node), [])[:1]
    return not first or any(type(each) is tree.Import for each in _flattened(first))


def _flattened(block: list[tree.Stmt]) -> Iterator[tree.Stmt]:
    for statement in block:
        yield statement
        for inner in tree.blocks(statement):
            yield from _flattened(inner)
