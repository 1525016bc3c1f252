"""Which of the names that a file uses begin a capture, or lead to one."""

from __future__ import annotations

from audit.analysis.library.index import is_standard
from audit.analysis.program.modules import Module
from audit.analysis.state.session import Session
from audit.analysis.tracing import words
from audit.source import tree


def own_words(session: Session, module: Module) -> set[str]:
    """The libraries' names, also as in `from torch.cuda import graph`."""
    if not session.project.is_about_capture(module.path):
        return set()
    names, imports = set(session.index.words("capture_name")), words.imports_in(module.summary.body)
    return names | {each.name for each in imports if f"{each.module.rpartition('.')[2]}.{each.member}" in names}


def imported_by(session: Session, module: Module) -> set[str]:
    """The imported names, and the attributes of imported modules, that are defined in a file that captures."""
    project, found = session.project, set()
    for node in words.imports_in(module.summary.body):
        top = node.module.partition(".")[0]
        if (paths := words.imported_files(project, module, node)) is not None:
            found |= {node.name} if any(_offers(session, path, node.member) for path in paths) else set()
        elif not node.level and not is_standard(top) and not session.index.replaces_source(top):
            names = project.installed.names_near(top, *session.index.capture_texts)
            found |= {node.name} if node.member in names else set() if node.member else set(names)
    return found


def _offers(session: Session, path: str, member: str) -> bool:
    module = session.project.module(path) if session.project.is_about_capture(path) else None
    if module is None:
        return False
    offered = session.memo.ask(("capturers", module), frozenset[str](), _defined_by, session, module)
    is_definition = any(type(each) is tree.Define for each in module.bindings.get(member, ()))
    return member in offered if is_definition else bool(offered)


def _defined_by(session: Session, module: Module) -> frozenset[str]:
    body = module.summary.body
    spelt = {name: words.words_in(module, [each]) - {name} for name, each in words.definitions_in(body).items()}
    spelt["<module>"] = words.words_in(module, words.without_definitions(body))
    imported = imported_by(session, module)
    return frozenset([*words.leading_to(own_words(session, module) | imported, spelt), *imported])
