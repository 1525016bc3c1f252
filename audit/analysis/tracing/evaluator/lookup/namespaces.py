"""Evaluates one name of a module or a class when it is first needed, as if that had happened on import."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from audit.analysis.tracing.evaluator.objects import classes
from audit.analysis.tracing.evaluator.syntax import statements
from audit.analysis.tracing.heap.objects import Class, Globals, Holder, Namespace, Value
from audit.analysis.tracing.heap.trail import Dead, Trail
from audit.analysis.tracing.machine import IMPORT_TIME, Frame, Machine
from audit.source import tree


def find(m: Machine, namespace: Namespace, name: str) -> Value | None:
    if name in namespace.pending:
        run_at_import(m, namespace, namespace.pending.pop(name))
        if type(namespace) is Class and name in namespace.cells:
            with importing(m):
                classes.name_descriptor(frame_of(m, namespace), namespace, name)
    return namespace.cells.get(name)


def find_all(m: Machine, namespace: Namespace) -> dict[str, Value]:
    order = [*namespace.definition.bindings] if type(namespace) is Class and namespace.definition else []
    for name in list(namespace.pending):
        find(m, namespace, name)
    cells = namespace.cells
    return {name: cells[name] for name in (*order, *cells) if name in cells}


def frame_of(m: Machine, namespace: Namespace) -> Frame:
    if type(namespace) is Globals:
        return Frame(m, namespace, "<module>", None, None)
    assert type(namespace) is Class
    name = namespace.definition.node.name if namespace.definition else namespace.name
    frame = Frame(m, namespace.module, name, None, None)
    frame.names, frame.scope = namespace, namespace.scope
    return frame


def run_at_import(m: Machine, namespace: Namespace, block: Sequence[tree.Stmt]) -> None:
    """A statement that binds two names runs for the first that is needed."""
    _run(m, namespace, (part for statement in block for part in _not_yet_run(namespace, [statement])))


def run_in_order(m: Machine, namespace: Namespace, block: Sequence[tree.Stmt]) -> None:
    """None of them runs early because another needs a name that it changes."""
    _run(m, namespace, _not_yet_run(namespace, block))


def _run(m: Machine, namespace: Namespace, block: Iterable[tree.Stmt]) -> None:
    with importing(m):
        frame = frame_of(m, namespace)
        for statement in block:
            with contextlib.suppress(Dead):
                statements.run(frame, [statement])
            m.trail.abandon()


def _not_yet_run(namespace: Namespace, block: Sequence[tree.Stmt]) -> list[tree.Stmt]:
    left: list[tree.Stmt] = []
    for statement in block:
        if type(statement) is tree.If:
            branches = [(test, _not_yet_run(namespace, arm)) for test, arm in statement.branches]
            otherwise = _not_yet_run(namespace, statement.otherwise)
            while branches and not branches[-1][1] and not otherwise and not _binds(branches[-1][0]):
                branches.pop()
            left += [tree.If(branches, otherwise)] if branches else []
        elif id(statement) not in namespace.done:
            namespace.done[id(statement)] = statement
            left.append(statement)
    return left


def _binds(test: tree.Expr) -> bool:
    return any(type(each) is tree.Walrus for each in tree.walk(test))


@contextlib.contextmanager
def importing(m: Machine) -> Iterator[None]:
    """Outside every fork, `with` and capture of the program. What is made here is older than all of them."""
    outer = m.trail, m.tests.path, m.context, m.graph, m.handlers, m.detour_limit, m.oldest_written
    is_nested = m.trail.clock < 0
    m.trail = trail = Trail(m.tests, m.trail.clock if is_nested else m.import_clock)
    m.tests.path, m.context, m.graph, m.handlers, m.detour_limit = {}, Holder(IMPORT_TIME), None, [], None
    try:
        yield
    finally:
        m.trail, m.tests.path, m.context, m.graph, m.handlers, m.detour_limit, m.oldest_written = outer
        m.import_clock = trail.clock
        if is_nested:
            m.trail.clock = trail.clock
