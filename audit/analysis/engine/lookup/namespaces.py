"""Resolves names: globals, imports, and the members of packages. Each global is evaluated alone, when it is needed."""

from __future__ import annotations

import builtins

from audit.analysis.domain.arguments import given
from audit.analysis.domain.lattice import join_all, outdated, stored, widen
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    HOST,
    STR,
    UNKNOWN,
    External,
    Package,
    Value,
    const,
    plain,
)
from audit.analysis.domain.wrappers import is_callable
from audit.analysis.engine.calling import calls
from audit.analysis.engine.lookup import global_variables
from audit.analysis.engine.syntax import statements
from audit.analysis.inference import classes, declared_types
from audit.analysis.library.index import library_of
from audit.analysis.library.results import compile_returns
from audit.analysis.library.signatures import LibraryCall
from audit.analysis.program.modules import Module
from audit.analysis.state import configured_guards
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree

_BUILTINS = frozenset(dir(builtins))


def lookup(frame: Frame, name: str) -> Value:
    """A name that is not a local."""
    session = frame.session
    if (narrowed := frame.state.narrowed.get(name)) is not None:
        return narrowed
    owner = frame.class_body
    if owner is not None and name != frame.defining and name in owner.bindings:
        return classes.member(session, classes.class_of(session, owner), name) or UNKNOWN
    value = global_value(session, frame.module, name) if owner or name != frame.defining else None
    if value is not None:
        return value
    if name in ("__name__", "__file__", "__doc__"):
        return STR
    if name in _BUILTINS:
        return External(f"builtins.{name}")
    # The import may be out of sight, as in a quoted annotation.
    return next((External(each) for each in ARRAY_TYPES if session.index.is_word(f"{each}_spellings", name)), UNKNOWN)


def global_value(session: Session, module: Module, name: str) -> Value | None:
    if name not in module.bindings and name not in module.writers and "*" not in module.bindings:
        return None
    own = global_variables.own_writes(session, module, name)
    return session.memo.ask((module, name, own), None, global_variables.at_any_time, session, module, name, own)


def initial(session: Session, module: Module, name: str) -> Value | None:
    return session.memo.ask(("initial", module, name), None, evaluate_binding, session, module, name, Purpose.VALUE)


def evaluate_binding(session: Session, module: Module, name: str, purpose: Purpose) -> Value | None:
    frame = Frame(session, module, "<module>", purpose=purpose)
    frame.defining = name
    statements.run(frame, module.bindings.get(name, []))
    own = frame.state.locals.get(name)
    found = [] if own is None else [outdated(session.logic, stored(plain(own)))]
    for statement in reversed(_stars_that_may_bind(session, module, name)):
        if own is not None and not _comes_after(module, statement, name):
            break
        source = imported(session, module, statement.module, statement.level)
        if (value := _exported(session, source, name)) is not None:
            found.append(value)
            if any(each is statement for each in module.summary.body) and _surely_exports(session, source, name):
                # Nothing can keep this import from running, so it hides what came before.
                found = found[own is not None :]
                break
        elif own is not None and type(source) is External and not calls.is_known(session, f"{source.name}.{name}"):
            found.append(widen(found[0]))
    return join_all(found) if len(found) > 1 else found[0] if found else None


def _stars_that_may_bind(session: Session, module: Module, name: str) -> list[tree.Import]:
    """An installed package may re-export hundreds of modules. Its index says which are worth reading."""
    stars = star_imports(module)
    if len(stars) <= 1 or not is_installed(module.path):
        return stars
    installed, package = session.project.installed, module.package
    homes = installed.files_defining(package, name)
    relays = installed.files_with(package, b"import *") if homes else []

    def may_bind(source: Value) -> bool:
        if type(source) is not Package:
            return True
        is_home = any(home.startswith((f"{source.location}/", f"{source.location}.py")) for home in homes)
        return is_home or f"{source.location}.py" in relays

    return [each for each in stars if may_bind(imported(session, module, each.module, each.level))]


def _comes_after(module: Module, star: tree.Import, name: str) -> bool:
    """Whether no plain statement binds the name after the import."""
    own = module.bindings[name]
    for statement in reversed(module.summary.body):
        if any(each is star for each in _imports([statement])):
            return True
        if type(statement) in (tree.Assign, tree.Define, tree.Import) and any(each is statement for each in own):
            return False
    return True


def _exported(session: Session, source: Value, name: str) -> Value | None:
    """What `from source import *` binds to a name."""
    if type(source) is External:
        return external(session, f"{source.name}.{name}") if f"{source.name}.{name}" in session.index.rows else None
    origin = session.project.module_at(source.location) if type(source) is Package else None
    if origin is None or name == "__all__":
        return None
    parts = tree.walk(origin.bindings.get("__all__", []))
    is_computed = any(type(each) is tree.Name and each.id != "__all__" for each in parts) or origin.spelling("__all__")
    return global_value(session, origin, name) if _surely_exports(session, source, name) or is_computed else None


def _surely_exports(session: Session, source: Value, name: str) -> bool:
    """If it has such a global."""
    origin = session.project.module_at(source.location) if type(source) is Package else None
    if origin is None or "__all__" not in origin.bindings:
        return not name.startswith("_")
    return any(type(each) is tree.Literal and each.value == name for each in tree.walk(origin.bindings["__all__"]))


def home(session: Session, module: Module, name: str) -> tuple[Module, str]:
    """Where a global was defined, before any import passed it on."""
    seen = set()
    while (module, name) not in seen:
        seen.add((module, name))
        module, name = _source_of(session, module, module.bindings.get(name, []), name) or (module, name)
    return module, name


def imported_from(frame: Frame, name: str) -> tuple[Module, str] | None:
    """The home of a variable that an import binds, here or at the top of the file."""
    session, module = frame.session, frame.module
    if frame.definition is not None and frame.body and (source := _source_of(session, module, frame.body, name)):
        return home(session, *source)
    is_local = name in frame.state.locals and name not in frame.variables.globals
    found = None if is_local else home(session, module, name)
    return None if found == (module, name) else found


def _source_of(session: Session, module: Module, block: list[tree.Stmt], name: str) -> tuple[Module, str] | None:
    imports = [each for each in _imports(block) if each.name == name and each.member]
    for statement in imports or ([] if block else _stars_that_may_bind(session, module, name)):
        source = imported(session, module, statement.module, statement.level)
        origin = session.project.module_at(source.location) if type(source) is Package else None
        member = name if statement.name == "*" else statement.member
        if origin is not None and (member in origin.bindings or (imports and "*" in origin.bindings)):
            return origin, member
    return None


def star_imports(module: Module) -> list[tree.Import]:
    return _imports(module.bindings.get("*", []))


def _imports(block: list[tree.Stmt]) -> list[tree.Import]:
    found = []
    for statement in block:
        if type(statement) is tree.Import:
            found.append(statement)
        found += [each for inner in tree.blocks(statement) for each in _imports(inner)]
    return found


def imported(session: Session, importer: Module, dotted: str, level: int) -> Value:
    project = session.project
    if level:
        location = project.relative(importer.path, level, dotted)
        if location is None and (parent := project.relative(importer.path, level, "")):
            return External(f"{project.dotted(parent)}.{dotted}")
        return UNKNOWN if location is None else Package(location)
    # In a library's own source, its public names still mean what the catalogue says.
    is_public = session.index.covers(dotted.partition(".")[0]) and "._" not in dotted
    location = None if is_public else project.absolute(importer.path, dotted)
    if (
        location is None
        and session.policy.reads_installed
        and not session.index.replaces_source(dotted.partition(".")[0])
    ):
        location = project.in_environment(dotted)
    return external(session, dotted) if location is None else Package(location)


def import_statement(session: Session, module: Module, node: tree.Import) -> Value:
    source = imported(session, module, node.module, node.level)
    if not node.member:
        return source
    if type(source) is Package:
        return package_member(session, source.location, node.member, importer=module)
    if type(source) is not External:
        return UNKNOWN
    name = f"{source.name}.{node.member}"
    location = node.member.startswith("_") and session.project.absolute(module.path, name)
    return Package(location) if location else external(session, name)


def package_member(session: Session, location: str, name: str, importer: Module | None = None) -> Value:
    project = session.project
    child = f"{location}/{name}"
    if is_installed(location) and session.index.describes(project.dotted(child)):
        return external(session, project.dotted(child))
    module = project.module_at(location)
    if module is not None and module is not importer and (name in module.bindings or not project.exists(child)):
        value = global_value(session, module, name)
        if value is not None:
            return value
        if name in module.declared:
            return session.memo.ask(
                ("declared", module, name),
                UNKNOWN,
                declared_types.annotated,
                session,
                module,
                module.declared[name],
            )
        if "__getattr__" in module.bindings and session.policy.follows_registrations and not name.startswith("__"):
            provided = session.memo.ask(("provided", module, name), UNKNOWN, _provided, session, module, name)
            if is_callable(provided):
                return provided
    return Package(child) if project.exists(child) else external(session, f"{project.dotted(location)}.{name}")


def _provided(session: Session, module: Module, name: str) -> Value:
    frame, provider = Frame(session, module, "<module>"), global_value(session, module, "__getattr__")
    return stored(plain(calls.call(frame, provider or UNKNOWN, given(const(name)), tree.Opaque(0, 0, "unknown"))))


def external(session: Session, name: str) -> Value:
    value = session.externals.get(name)
    if value is None:
        canonical = session.index.canonical(name)
        row = session.index.rows.get(canonical)
        if row is not None and row.attribute and not row.sites and not row.role and not row.params.startswith("self"):
            value = compile_returns(row.returns)(LibraryCall(row.params, given(), library_of(canonical), HOST, 0))
        else:
            value = configured_guards.designate(session, canonical, External(canonical))
        session.externals[name] = value
    return value
