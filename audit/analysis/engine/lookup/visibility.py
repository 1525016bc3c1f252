"""Which files can get at a module, or at one of its functions."""

from __future__ import annotations

import sys

from audit.analysis.engine.lookup import writes
from audit.analysis.inference import usage
from audit.analysis.program.modules import Module
from audit.analysis.state.session import Session
from audit.names import is_installed, is_test
from audit.source import tree
from audit.source.mentions import CALLED, IMPORTED, METHOD, USED

_FEW_CLASSES = 3
_LOADS_MODULES = CALLED + "import_module", CALLED + "__import__", USED + "modules"


def may_have(session: Session, writer: Module, module: Module, name: str) -> bool:
    """Whether a file may be setting that attribute of the module: it imports by a computed name, or one hands it on."""
    if is_test(writer.path) or is_installed(module.path):
        return False
    if len(session.project.mentioning(METHOD + name)) > _FEW_CLASSES:
        # A `forward` is nearly always put on a layer.
        return writer.path in _importing(session, module) and hands_on(writer, writes.stem_of(module))
    return _imports_by_value(writer) or _is_handed_on(session, module)


def able_to_call(session: Session, home: Module, name: str, paths: list[str]) -> list[str]:
    """Of those files, the ones that name a function's module, or a module that imports the function.

    Most files that call an `update` or a `load` mean another. All are kept if it may get about in any other way.
    """
    loading = sorted({path for key in _LOADS_MODULES for path in writes.paths_with(session, key)})
    loaders = list(filter(None, map(session.project.module, loading)))
    found, pending = {home.path, *(each.path for each in loaders if _imports_by_value(each))}, [home]
    passing = {*writes.paths_with(session, IMPORTED + name), *writes.paths_with(session, IMPORTED + "*")}
    for module in pending:
        stem, importing = writes.stem_of(module), _importing(session, module)
        using = sorted({module.path, *passing.union(writes.paths_with(session, USED + name)).intersection(importing)})
        is_renamed = any(_renames(each, name) for each in map(session.project.module, using) if each)
        is_loaded = any(_has_string(each, stem) for each in loaders)
        if is_renamed or is_loaded or _is_handed_on(session, module):
            return paths
        found.update(importing, writes.paths_with(session, USED + stem))
        for other in filter(None, map(session.project.module, sorted(passing.intersection(importing)))):
            sources = [each.module for each in _imports(other, stem) if each.member in (name, "*")]
            if other not in pending and any(each.rpartition(".")[2] == stem for each in sources):
                pending.append(other)
    return sorted(found.intersection(paths))


def hands_on(importer: Module, stem: str) -> bool:
    """Whether it lets a module escape, by any name that it imports it as. `stem` is the module's last name."""
    imports = [each for each in _imports(importer, stem) if (each.member or each.module.rpartition(".")[2]) == stem]
    aliases = [each.name for each in imports if each.member or each.name != each.module.partition(".")[0]]
    return any(usage.lets_escape(importer, name) for name in dict.fromkeys([stem, *aliases]))


def leaves_project(session: Session, module: Module, call: tree.Call) -> bool:
    """Whether it calls what is imported from another package, and gives that none of the file's functions."""
    name, given = tree.root_name(call.callee), [*call.arguments, *dict(call.keywords).values()]
    if not name or any(type(each) is tree.Lambda or tree.root_name(each) in module.bindings for each in given):
        return False
    sources = [each for each in _imports(module, name) if each.name == name]
    return bool(sources) and not any(
        each.level or session.project.absolute(module.path, each.module) for each in sources
    )


def _is_handed_on(session: Session, module: Module) -> bool:
    return session.memo.ask(("handed on", module), False, _find_handed_on, session, module)


def _find_handed_on(session: Session, module: Module) -> bool:
    paths = [each for each in _importing(session, module) if not is_test(each)]
    return any(hands_on(each, writes.stem_of(module)) for each in map(session.project.module, paths) if each)


def _importing(session: Session, module: Module) -> list[str]:
    """The index has only a module's last name, which may be that of one of Python's."""
    stem = writes.stem_of(module)
    paths = writes.paths_with(session, IMPORTED + stem)
    if stem not in sys.stdlib_module_names:
        return paths

    def is_own(each: tree.Import) -> bool:
        parts = [*each.module.split("."), each.member]
        return stem in (parts if each.level else parts[1:])

    return [each.path for each in map(session.project.module, paths) if each and any(map(is_own, _imports(each, stem)))]


def _imports_by_value(module: Module) -> bool:
    """Whether it imports a module whose name is computed."""
    bodies = [usage.body_of(code) for code in usage.spelling(module, "import_module", "__import__", "modules")]
    for node in tree.walk(bodies):
        if type(node) is tree.Call and tree.dotted(node.callee).endswith(("import_module", "__import__")):
            given = node.arguments[:1]
        else:
            given = [node.index] if type(node) is tree.Subscript and tree.dotted(node.value) == "sys.modules" else []
        if any(type(each) is not tree.Literal and tree.dotted(each) != "__name__" for each in given):
            return True
    return False


def _renames(module: Module, name: str) -> bool:
    return usage.lets_escape(module, name) or any(each.member == name != each.name for each in _imports(module, name))


def _has_string(module: Module, stem: str) -> bool:
    """One that could be the name of that module."""
    nodes = tree.walk([usage.body_of(code) for code in usage.spelling(module, stem)])
    return any(type(each) is tree.Literal and str(each.value).rpartition(".")[2] == stem for each in nodes)


def _imports(module: Module, word: str) -> list[tree.Import]:
    nodes = tree.walk([usage.body_of(code) for code in usage.spelling(module, word)])
    return [each for each in nodes if type(each) is tree.Import]
