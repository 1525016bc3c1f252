"""Decorators that check types. They generate their wrappers at great length, so only their validators are run."""

from __future__ import annotations

from collections.abc import Iterator

from audit.analysis.tracing.evaluator.lookup import imports, namespaces
from audit.analysis.tracing.evaluator.objects import calls
from audit.analysis.tracing.evaluator.syntax import conditions, expressions
from audit.analysis.tracing.heap.objects import Function, Globals, Scope, Value, given
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree


def is_one(m: Machine, module: Globals, decorator: tree.Expr) -> bool:
    name = tree.root_name(decorator.callee if type(decorator) is tree.Call else decorator)
    return any(
        m.index.is_word("type_checker", each.module.partition(".")[0]) and not each.level
        for each in _bindings(module, name)
        if type(each) is tree.Import
    )


def validate(frame: Frame, function: Function, scope: Scope, node: tree.Spanned) -> None:
    """Call the predicates in a checked function's annotations, such as the one in `Annotated[Tensor, Is[positive]]`."""
    m, definition = frame.m, function.definition
    decorators = [*definition.node.decorators, *(definition.owner.node.decorators if definition.owner else ())]
    if not any(is_one(m, function.module, each) for each in decorators) or not _may_have_validators(m, function.module):
        return
    for parameter in definition.node.parameters:
        for predicate in _predicates(m, function.module, parameter.annotation, set()):
            conditions.truth(frame, calls.call(frame, predicate, given(scope.cells[parameter.name]), node), node)


def _may_have_validators(m: Machine, module: Globals) -> bool:
    texts = [each.encode() for each in m.index.words("validator_module")]
    return module.is_project or bool(m.project.installed.files_with(module.name.partition(".")[0], *texts))


def _bindings(module: Globals, name: str) -> list[tree.Stmt]:
    return module.source.bindings.get(name, []) if module.source else []


def _predicates(m: Machine, module: Globals, annotation: tree.Expr | None, seen: set[object]) -> Iterator[Value]:
    for part in tree.walk(annotation):
        if type(part) is tree.Subscript and m.index.is_word("validator", tree.dotted(part.value).rpartition(".")[2]):
            with namespaces.importing(m):
                predicate = expressions.evaluate(namespaces.frame_of(m, module), part.index)
            yield predicate
        elif type(part) is tree.Name and (module, part.id) not in seen:
            seen.add((module, part.id))
            for binding in _bindings(module, part.id):
                if type(binding) is tree.Assign:
                    yield from _predicates(m, module, binding.value, seen)
                elif type(binding) is tree.Import and binding.member and _is_nearby(m, module, binding):
                    origin = imports.find(m, module, binding.module, binding.level)
                    alias = tree.Name(0, 0, binding.member)
                    yield from _predicates(m, origin, alias, seen) if type(origin) is Globals else ()


def _is_nearby(m: Machine, module: Globals, node: tree.Import) -> bool:
    return imports.is_of_project(m, module, node) or node.module.partition(".")[0] == module.name.partition(".")[0]
