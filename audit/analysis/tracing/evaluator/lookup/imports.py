"""Finds modules, and the names in them. Only the files that a name leads through are read."""

from __future__ import annotations

import posixpath
import sys

from audit.analysis.domain import values as abstract
from audit.analysis.program.modules import Module
from audit.analysis.tracing.evaluator.lookup import library, names, namespaces, side_effects
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes
from audit.analysis.tracing.evaluator.syntax import exceptions
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    NONE,
    Choice,
    Class,
    External,
    Globals,
    Items,
    Known,
    List,
    Source,
    Unknown,
    Value,
    given,
    leaves,
)
from audit.analysis.tracing.machine import IMPORT_TIME, Frame, Machine
from audit.catalogue import models
from audit.names import is_installed
from audit.source import tree
from audit.source.spelling import spell

_FEW_STAR_IMPORTS = 4


def at(m: Machine, location: str) -> Globals:
    module = m.modules.get(location)
    if module is None:
        source = m.project.module_at(location)
        module = m.modules[location] = Globals(IMPORT_TIME, m.project.dotted(location), location, source)
        module.is_model = models.is_model(location)
        module.is_project = not is_installed(location)
        is_package = source is None or source.path.endswith("__init__.py")
        package = module.name if is_package else module.name.rpartition(".")[0]
        module.cells.update(__name__=Known(module.name), __package__=Known(package), __doc__=NONE)
        module.cells["__file__"] = m.unknown(abstract.STR)
        if source is not None:
            module.pending = {name: list(block) for name, block in source.bindings.items()}
            _add_calls_on_names(module, source)
            m.is_doubted |= module.is_project and _star_hides_a_name(m, source)
            if module.is_project and location != m.script:
                # A module about capture may be a program, whose top level is traced by itself.
                runs_calls = not m.hurries and not m.is_about_capture(source.path)
                for node in side_effects.idle_imports(source) if not m.hurries else ():
                    if is_of_project(m, module, node):
                        find(m, module, node.module, node.level)
                namespaces.run_in_order(m, module, side_effects.of(source, runs_calls=runs_calls))
            elif not module.is_project and not module.is_model:
                namespaces.run_in_order(m, module, side_effects.setting(source, m.index.words("sets_default")))
    return module


def _star_hides_a_name(m: Machine, source: Module) -> bool:
    """A trace looks into a star import only for a name that nothing else binds."""
    bound: set[str] = set()
    for node in source.summary.body if "*" in source.bindings else ():
        if type(node) is tree.Import and node.name == "*":
            home = m.project.relative(source.path, node.level, node.module) if node.level else None
            home = home or m.project.absolute(source.path, node.module)
            origin = m.project.module_at(home) if home and bound else None
            if origin and any(type(each) is tree.Define for name in bound for each in origin.bindings.get(name, ())):
                return True
        elif type(node) is tree.Import or type(node) is tree.Define:
            bound.add(node.name)
    return False


def _add_calls_on_names(module: Globals, source: Module) -> None:
    """`REGISTRY.register("a", f)` is a part of what the name means, and so is `@REGISTRY.register("a")`."""
    for statement in source.summary.body:
        first = statement.body[0] if type(statement) is tree.Loop and len(statement.body) == 1 else statement
        call = first.value if type(first) is tree.Evaluate else None
        if type(statement) is tree.Define and not statement.is_class:
            call = next(iter(source.functions[statement.index].node.decorators), None)
        callee = call.callee if type(call) is tree.Call else call if type(statement) is tree.Define else None
        if type(callee) is tree.Attribute:
            block = module.pending.get(tree.root_name(callee), [])
            if block and type(block[0]) is not tree.Import and statement not in block:
                block.append(statement)


def find(m: Machine, importer: Globals, dotted: str, level: int = 0) -> Value:
    """A module. One that is not installed is an unknown that names its package."""
    project, path = m.project, importer.source.path if importer.source else f"{importer.location}/__init__.py"
    dotted = "typing" if dotted == "typing_extensions" and not level else dotted
    top = dotted.partition(".")[0]
    if level:
        location = project.relative(path, level, dotted)
        return Unknown(m.tests.fresh(), source=Source.COMPILED) if location is None else at(m, location)
    if m.index.is_word("network_package", top):
        return Unknown(m.tests.token("module", dotted), source=Source.SETTING)
    is_described = m.index.replaces_source(top) or models.replaces_source(top)
    location = None if is_described else project.absolute(path, dotted) or project.in_environment(dotted)
    if location is not None:
        return at(m, location)
    if is_described or top in sys.stdlib_module_names or m.index.knows_package(top):
        return library.external(m, dotted)
    if project.installed.has(top) or project.absolute(path, top):
        return Unknown(m.tests.token("module", dotted), source=Source.COMPILED)
    return Unknown(m.tests.token("module", dotted), source=Source.UNSEEN, detail=top)


def is_missing(module: Value) -> bool:
    return type(module) is Unknown and module.source is Source.UNSEEN


def run(frame: Frame, node: tree.Import) -> None:
    m, where = frame.m, tree.Name(0, 0, node.name)
    if node.name == "*":
        return
    if frame.function is None and frame.names is frame.module and m.trail.clock > 0 and not m.handlers:
        # A script's import, of which only what is used need be read. The project's own modules may do things.
        frame.module.cells.pop(node.name, None)
        frame.module.pending[node.name] = [node]
        if not is_of_project(m, frame.module, node):
            return
    value = find(m, frame.module, node.module, node.level)
    if is_missing(value):
        exceptions.fail(m, "ModuleNotFoundError")
    if type(value) is Globals and node.member:
        found = member(frame, value, node.member, where)
        value = exceptions.fail(m, "ImportError") if found is None else found
    elif type(value) is External and node.member:
        value = library.external(m, f"{value.name}.{node.member}")
    elif type(value) is Unknown and node.member:
        value = Unknown(m.tests.token(value.token, node.member), value.kind, value.source, detail=value.detail)
    frame.names.pending.pop(node.name, None) if frame.function is None else None
    names.store(frame, node.name, value, where)


def is_of_project(m: Machine, importer: Globals, node: tree.Import) -> bool:
    return bool(node.level or (importer.source and m.project.absolute(importer.source.path, node.module)))


def global_value(m: Machine, module: Globals, name: str) -> Value | None:
    if name in module.pending:
        namespaces.find(m, module, name)
        if module.is_project and module.source is not None and module.location != m.script and not m.hurries:
            runs_calls = not m.is_about_capture(module.source.path)
            for each in side_effects.names_that_change(module.source, name, runs_calls=runs_calls):
                namespaces.find(m, module, each)
        _allow_for_other_writers(m, module, name)
    value = module.cells.get(name)
    if value is None and "*" in module.pending and not name.startswith("__") and name not in module.missing:
        module.missing.add(name)
        value = _from_star_imports(m, module, name, type_checking=False)
        if value is not None:
            module.cells[name] = value
    return value


def despite_its_test(m: Machine, module: Globals, name: str) -> Value:
    """A name that the program uses is bound. If its import is under a test, that must have been misjudged."""
    source = module.source
    block = _imports_in(source.bindings.get(name, []), type_checking=False) if source else []
    if block and (name, "retried") not in module.missing:
        module.missing.add((name, "retried"))
        module.done.pop(id(block[0]), None)
        namespaces.run_at_import(m, module, block[:1])
    return module.cells.get(name) or m.unknown(source=Source.UNSEEN)


def _allow_for_other_writers(m: Machine, module: Globals, name: str) -> None:
    """Code that the trace does not run may have changed a variable of the project's."""
    value, source = module.cells.get(name), module.source
    if not module.is_project or source is None:
        return
    if "*" in module.pending and (starred := _from_star_imports(m, module, name, type_checking=False)) is not None:
        value = module.cells[name] = starred if value is None else Choice(m.tests.fresh(), value, starred)
    if value is not None and m.is_written_elsewhere(source, name):
        m.is_doubted = m.is_doubted or type(value) is not Known
        if type(value) is Known:
            module.cells[name] = Choice(m.tests.fresh(), value, m.unknown(source=Source.OUTSIDE))


def member(frame: Frame, module: Globals, name: str, node: tree.Spanned) -> Value | None:
    m, child = frame.m, f"{module.location}/{name}"
    if is_installed(module.location) and not module.is_model and m.index.beats_source(f"{module.name}.{name}"):
        return library.external(m, f"{module.name}.{name}")
    is_child = m.project.exists(child)
    # A star import from a child can hide the child behind a function of the same name.
    is_bound = name in module.pending or name in module.cells
    is_bound = is_bound or any(getattr(each, "module", "") == name for each in module.pending.get("*", ()))
    value = global_value(m, module, name) if not is_child or is_bound else None
    if value is not None and leaves(value) != [ABSENT]:
        return value
    if is_child:
        return at(m, child)
    value = _as_type_checkers_see(frame, module, name)
    if value is None and not name.startswith("__"):
        if (cls := _class_of(m, module)) is not None and (own := classes.lookup(m, cls, name)) is not None:
            return attributes.bind(frame, own, module, cls, node)
        if (hook := global_value(m, module, "__getattr__")) is not None:
            return calls.call(frame, hook, given(Known(name)), node)
        if m.project.installed.is_compiled(f"{module.name}.{name}"):
            full_name = f"{module.name}.{name}"
            return library.external(m, full_name) if m.index.row(full_name) else m.unknown(source=Source.COMPILED)
        value = _defined_below(frame, module, name)
    if value is not None:
        module.cells[name] = value
    return value


def _class_of(m: Machine, module: Globals) -> Class | None:
    """What it gives itself with `sys.modules[__name__].__class__ = ...`."""
    for statement in module.source.bindings.get("sys", ()) if module.source else ():
        if type(statement) is tree.Assign and getattr(statement.targets[0], "name", "") == "__class__":
            cls = namespaces.find(m, module, tree.dotted(statement.value))
            return cls if type(cls) is Class else None
    return None


def _as_type_checkers_see(frame: Frame, module: Globals, name: str) -> Value | None:
    """A lazy module says under `TYPE_CHECKING` what it will import."""
    m, source = frame.m, module.source
    if source is None or (name, "checked") in module.missing:
        return None
    module.missing.add((name, "checked"))
    for node in _imports_in(source.bindings.get(name, []), type_checking=True):
        origin = find(m, module, node.module, node.level)
        if not node.member:
            return origin
        if type(origin) is Globals and (found := member(frame, origin, node.member, tree.Name(0, 0, name))):
            return found
    return _from_star_imports(m, module, name, type_checking=True)


def _imports_in(block: list[tree.Stmt], *, type_checking: bool) -> list[tree.Import]:
    found = []
    for statement in block:
        if type(statement) is tree.Import:
            found += [] if type_checking else [statement]
        elif type(statement) is tree.If and "TYPE_CHECKING" in spell(statement.branches[0][0]):
            arm = statement.branches[0][1] if type_checking else statement.otherwise
            found += _imports_in(arm, type_checking=False)
        else:
            found += [
                each for inner in tree.blocks(statement) for each in _imports_in(inner, type_checking=type_checking)
            ]
    return found


def _from_star_imports(m: Machine, module: Globals, name: str, *, type_checking: bool) -> Value | None:
    source = module.source
    stars = _imports_in(source.bindings.get("*", []), type_checking=type_checking)[::-1] if source else []
    if source and len(stars) > _FEW_STAR_IMPORTS and not module.is_project:
        # Hundreds of modules may be re-exported. The package's index says which to read.
        homes = m.project.installed.files_defining(module.name.partition(".")[0], name)
        located = [(node, _location(m, source, node)) for node in stars]
        stars = [node for node, where in located if where is None or any(_is_within(home, where) for home in homes)]
        relays = m.project.installed.files_with(module.name.partition(".")[0], b"import *") if homes else []
        stars += [node for node, where in located if f"{where}.py" in relays and node not in stars]
    for node in stars:
        origin = find(m, module, node.module, node.level)
        if type(origin) is External and m.index.describes(f"{origin.name}.{name}"):
            return library.external(m, f"{origin.name}.{name}")
        if type(origin) is Globals and origin is not module and _exports(m, origin, name):
            frame = namespaces.frame_of(m, module)
            if (found := global_value(m, origin, name) or _as_type_checkers_see(frame, origin, name)) is not None:
                return found
    return None


def names_in(m: Machine, module: Globals, seen: tuple[Globals, ...] = ()) -> list[str]:
    source = module.source
    names = [name for name in source.bindings if name != "*"] if source else []
    for node in _imports_in(source.bindings.get("*", []), type_checking=False) if source else ():
        if type(origin := find(m, module, node.module, node.level)) is Globals and origin not in seen:
            names += [name for name in names_in(m, origin, (*seen, module)) if _exports(m, origin, name)]
    return list(dict.fromkeys([*names, *module.cells]))


def _location(m: Machine, source: Module, node: tree.Import) -> str | None:
    project = m.project
    return project.relative(source.path, node.level, node.module) if node.level else project.in_environment(node.module)


def _is_within(path: str, location: str) -> bool:
    return path == f"{location}.py" or path.startswith(f"{location}/")


def _exports(m: Machine, module: Globals, name: str) -> bool:
    listed = namespaces.find(m, module, "__all__")
    items = listed.cells[CONTENTS] if type(listed) is List else listed
    # A function that adds to it, such as a decorator, has not run yet.
    is_whole = type(items) is Items and not items.extra and not (module.source and module.source.spelling("__all__"))
    if is_whole and type(items) is Items and all(type(each) is Known for each in items.known):
        return any(getattr(each, "value", None) == name for each in items.known)
    return not name.startswith("_")


def _defined_below(frame: Frame, module: Globals, name: str) -> Value | None:
    """A package that replaces itself with a lazy module offers what its own files define."""
    m = frame.m
    if module.is_project or module.source is None or "sys" not in module.source.summary.libraries:
        return None
    homes = m.project.installed.files_defining(module.name.partition(".")[0], name)
    found = [path for path in homes if _is_within(path, module.location) and path != module.source.path]
    return global_value(m, at(m, location_of(found[0])), name) if len(found) == 1 else None


def location_of(path: str) -> str:
    location = path.removesuffix(".py")
    return posixpath.dirname(location) if location.endswith("/__init__") else location
