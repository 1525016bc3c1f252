"""Runs the registrations of one key in a table that other modules fill when they are imported."""

from __future__ import annotations

from audit.analysis.tracing.evaluator.lookup import imports, namespaces
from audit.analysis.tracing.heap.objects import Class, Dict, Function, Globals, List, Source, Unknown, Value, text_of
from audit.analysis.tracing.machine import Machine
from audit.source import tree
from audit.source.mentions import ENTERED


def fill_table(m: Machine, table: Dict, key: Value) -> None:
    if isinstance(key, Function | Class) and key.definition and table.home is not None and m.trail.clock > 0:
        # What is registered under a function or a class is usually defined beside it.
        for statement in key.definition.module.summary.body if key.module.location != m.script else ():
            _register(m, key.module, statement, key.definition.short_name)
    if table.home is not None and (text := text_of(key)) is not None and m.trail.clock > 0:
        for spelling in dict.fromkeys([text, text.lower()]):
            fill(m, table.home, spelling)


def fill_from_classes(m: Machine, key: Value) -> None:
    """A class may enter itself as it is defined, under a name that its body gives."""
    text = text_of(key)
    for module, node in _classes_read(m) if text else ():
        values = [each.value for each in node.body if type(each) is tree.Assign and module.location != m.script]
        if any(type(each) is tree.Literal and each.value == text for each in values):
            namespaces.find(m, module, node.name)


def fill_from_module(m: Machine, module: Globals) -> None:
    """A module that is imported by a computed name may be wanted for the classes that enter themselves by keyword."""
    for definition in module.source.classes if module.source else ():
        if any(type(each) is tree.Literal and type(each.value) is str for _, each in definition.node.keywords):
            namespaces.find(m, module, definition.node.name)


def subclasses(m: Machine, cls: Class) -> List:
    """A package is taken to have imported each of its files that derives from the class."""
    texts = [f"{before}{cls.name}{after}".encode() for before in "( ." for after in ("):", ",", "[")]
    paths = [] if cls.module.is_project else m.project.installed.files_with(cls.module.name.partition(".")[0], *texts)
    is_cut = len(paths) > m.limits.subclass_files
    for path in () if is_cut else paths:
        imports.at(m, imports.location_of(path))
    found: list[Value] = []
    for module, node in _classes_read(m):
        bases = (each.value if type(each) is tree.Subscript else each for each in node.bases)
        if any(tree.dotted(base).rpartition(".")[2] == cls.name for base in bases):
            defined = namespaces.find(m, module, node.name)
            found += [defined] if type(defined) is Class and cls in defined.bases else []
    return m.new_list(found, (Unknown(m.tests.fresh(), source=Source.CUT, detail="subclass_files"),) * is_cut)


def _classes_read(m: Machine) -> list[tuple[Globals, tree.ClassDef]]:
    modules = [each for each in m.modules.values() if not each.is_model]
    return [(module, each.node) for module in modules if module.source for each in module.source.classes]


def fill(m: Machine, home: Globals, key: str) -> None:
    """Any table of the package that made this one may gain the key."""
    package = "" if home.is_project else home.name.partition(".")[0]
    if (package, key) in m.registered:
        return
    m.registered.add((package, key))
    paths = m.project.installed.files_defining(package, key) if package else []
    for path in (*paths, *(path for path, _ in m.project.mentioning(ENTERED + key))):
        module = imports.at(m, imports.location_of(m.project.absolute_path(path)))
        if module.source is not None and module.location != m.script:
            for statement in module.source.summary.body:
                _register(m, module, statement, key)


def _register(m: Machine, module: Globals, statement: tree.Stmt, key: str) -> None:
    source = module.source
    assert source is not None
    if type(statement) is tree.Define:
        decorators = (source.classes if statement.is_class else source.functions)[statement.index].node.decorators
        keywords = source.classes[statement.index].node.keywords if statement.is_class else ()
        is_keyword = any(type(each) is tree.Literal and str(each.value).lower() == key for _, each in keywords)
        if is_keyword or (decorators and (statement.name == key or any(_names(each, key) for each in decorators))):
            namespaces.find(m, module, statement.name)
    elif type(statement) is tree.Evaluate or type(statement) is tree.Assign:
        parts = [statement.value] if type(statement) is tree.Evaluate else getattr(statement, "targets", [])
        if any(type(each) is not tree.Name and _names(each, key) for each in parts):
            namespaces.run_at_import(m, module, [statement])


def _names(node: tree.Expr, key: str) -> bool:
    words = (each.value if type(each) is tree.Literal else getattr(each, "id", "") for each in tree.walk(node))
    return any(str(word).rpartition("::")[2] == key for word in words)
