"""Finds a project's own test for capture: a global that a context manager holds true around every capture."""

from __future__ import annotations

from audit.analysis.program.modules import Definition, Module
from audit.analysis.state.session import Session
from audit.source import tree


def is_true_while_capturing(session: Session, module: Module, name: str) -> bool:
    """It must have no writers in other files."""
    writers = module.writers.get(name, [])
    if (
        len(writers) != 1
        or not _holds_true(writers[0], name)
        or session.settings.roots
        or session.settings.declarations
    ):
        return False
    # Whoever captures a kernel does not hold the flag.
    if any(session.project.spelling("**", name) for name in session.declaration_names):
        return False
    starts = session.index.words("capture_start")
    others = [word for word in session.index.words("capture_name") if f"{word}(" not in starts]
    if any(session.project.spelling("**", word) for word in others):
        return False
    files = {path for word in starts for path in session.project.spelling("**", word)}
    return files == {module.path} and _surrounds_all(module, writers[0].short_name, tuple(starts))


def _holds_true(function: Definition, name: str) -> bool:
    """Whether the last that it gives the global before its one `yield` is True."""
    value = None
    for statement in function.body if function.node.is_generator else ():
        if any(type(each) is tree.Yield for each in tree.walk(statement)):
            first = statement.body[0] if type(statement) is tree.Try else statement
            return value is True and type(first) is tree.Evaluate and type(first.value) is tree.Yield
        for node in (each for each in tree.walk(statement) if type(each) is tree.Assign):
            if name in map(tree.dotted, node.targets):
                value = node is statement and type(node.value) is tree.Literal and node.value.value
    return False


def _surrounds_all(module: Module, manager: str, starts: tuple[str, ...]) -> bool:
    def count(code: object) -> int:
        return sum(
            type(each) is tree.Call and f"{tree.sketch(each.callee)}(".endswith(starts) for each in tree.walk(code)
        )

    bodies = [module.summary.body, *(each.body for each in module.functions)]
    blocks = [
        each.body
        for each in tree.walk(bodies)
        if type(each) is tree.With and type(each.manager) is tree.Call and tree.dotted(each.manager.callee) == manager
    ]
    return 0 < count(blocks) == count(bodies)
