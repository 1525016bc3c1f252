"""Finds the subclasses that may stand in for a class, parsing only the files whose text could hold one."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.domain import origins
from audit.analysis.domain.lattice import join, join_all
from audit.analysis.domain.values import CONTENTS, NOTHING, Class, External, Instance, Value, options
from audit.analysis.inference import classes, usage
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree
from audit.source.mentions import ALIAS, BASE

_NONE_YET: list[Class] = []
_NO_HEIRS: dict[str, list[ClassDefinition]] = {}


def overriding(session: Session, cls: Class, name: str) -> list[Class]:
    """One subclass for each other meaning of an attribute."""
    return session.memo.ask(("overriding", cls, name), _NONE_YET, _overriding, session, cls, name)


def _overriding(session: Session, cls: Class, name: str) -> list[Class]:
    seen, chosen = {classes.definer(cls, name)}, []
    for each in descendants(session, cls):
        definer = classes.definer(each, name)
        mixed_in = [base for base in classes.lineage(each) if base is each or not _is_related(base, cls)]
        if definer not in seen or any(name in base.definition.writers for base in mixed_in):
            seen.add(definer)
            chosen.append(each)
    return chosen


def defining(session: Session, cls: Class, name: str) -> list[Class]:
    """Of those, the ones that have it as a member, and not only as a field."""
    return session.memo.repeat(("defining", cls, name), _defining, session, cls, name)


def _defining(session: Session, cls: Class, name: str) -> list[Class]:
    return [each for each in overriding(session, cls, name) if classes.defines(each, name)]


def reordering(session: Session, cls: Class, name: str, after: ClassDefinition) -> list[Class]:
    """One subclass for each other meaning of `super().name` in that class."""
    return session.memo.ask(("reordering", cls, name, after), _NONE_YET, _reordering, session, cls, name, after)


def _reordering(session: Session, cls: Class, name: str, after: ClassDefinition) -> list[Class]:
    firsts = {classes.definer(cls, name, after): cls}
    for each in descendants(session, cls):
        firsts.setdefault(classes.definer(each, name, after), each)
    return list(firsts.values())[1:]


def setting(session: Session, cls: Class, name: str) -> list[Class]:
    """Those whose instances may hold something else in a field: they set it, or override what its setters use."""
    found = []
    for heir in descendants(session, cls):
        added = [each.definition for each in classes.lineage(heir) if each is heir or not _is_related(each, cls)]
        owners = [each for each in classes.lineage(heir) if name in each.definition.writers]
        is_set = any(name in each.writers or (name == CONTENTS and each.methods) for each in added)
        if is_set or any(_builds_otherwise(session, heir, each) for each in owners):
            found.append(heir)
    return found


def _builds_otherwise(session: Session, heir: Class, base: Class) -> bool:
    return session.memo.ask(("builds otherwise", heir, base), False, _overrides_for_constructors, heir, base)


def _overrides_for_constructors(heir: Class, base: Class) -> bool:
    constructors = [each for each in base.definition.methods if each.short_name in classes.CONSTRUCTORS]
    used = _used_by(heir, constructors).difference(classes.CONSTRUCTORS)
    return _overrides_any(heir, base, used)


def affecting(session: Session, cls: Class, method: Definition) -> list[Class]:
    """Those that inherit a class method, and override something that it uses."""
    return session.memo.ask(("affecting", cls, method), _NONE_YET, _affecting, session, cls, method)


def _affecting(session: Session, cls: Class, method: Definition) -> list[Class]:
    name, used = method.short_name, _used_by(cls, [method])
    heirs = [each for each in descendants(session, cls) if classes.definer(each, name) == classes.definer(cls, name)]
    return [each for each in heirs if usage.ITSELF in used or _overrides_any(each, cls, used)]


def _used_by(cls: Class, methods: list[Definition]) -> set[str]:
    """The attributes that these name on their object or its class, and those that the methods among them name."""
    lineage = [each.definition for each in classes.lineage(cls)]
    used: set[str] = set()
    pending = list(methods)
    for method in pending:
        new = usage.own_attributes(method) - used
        used |= new
        pending += [each for owner in lineage for each in owner.methods if each.short_name in new]
    return used


def _overrides_any(heir: Class, base: Class, names: set[str]) -> bool:
    """In its own body or a mixin's. What a class between them overrides counts for that class."""
    added = [each.definition for each in classes.lineage(heir) if each is heir or not _is_related(each, base)]
    defaults = {name for name in names if classes.defines(base, name)}
    return any(not names.isdisjoint(each.bindings) or not defaults.isdisjoint(each.writers) for each in added)


def possible_owners(session: Session, instance: Instance) -> list[ClassDefinition]:
    """The classes from which it may have an attribute."""
    own = [each for each in options(class_of_instance(session, instance)) if type(each) is Class]
    return list(dict.fromkeys(each.definition for cls in own for each in classes.lineage(cls)))


def class_of_instance(session: Session, instance: Instance) -> Value:
    is_own = instance.exact or not session.policy.follows_overrides
    return instance.cls if is_own else join(instance.cls, any_below(session, instance.cls))


def any_below(session: Session, cls: Class) -> Value:
    unseen = origins.cut("subclass_files") if has_too_many(session, cls) else NOTHING
    return join_all([*descendants(session, cls), unseen])


def _is_related(one: Class, other: Class) -> bool:
    return one.definition is other.definition or is_heir(one, other) or is_heir(other, one)


def descendants(session: Session, base: Class | External) -> list[Class]:
    return session.memo.ask(("descendants", base), _NONE_YET, _descendants, session, base)


def _descendants(session: Session, base: Class | External) -> list[Class]:
    found = {
        classes.class_of(session, each.definition): None
        for each in _with_computed_bases(session)
        if is_heir(each, base)
    }
    pending = [base, *found]
    for parent in pending:
        name = parent.definition.short_name if isinstance(parent, Class) else parent.name.rpartition(".")[2]
        for spelling, paths in _spellings(session, parent, name).items():
            for module in filter(None, map(session.project.module, paths)):
                for definition in session.memo.ask(("heirs", module), _NO_HEIRS, _by_base, module).get(spelling, ()):
                    child = classes.class_of(session, definition)
                    if child not in found and is_heir(child, parent):
                        found[child] = None
                        pending.append(child)
    return list(found)


def _with_computed_bases(session: Session) -> list[Class]:
    return session.memo.ask("computed bases", _NONE_YET, _find_computed_bases, session)


def _find_computed_bases(session: Session) -> list[Class]:
    # The survey works these out, since it asks for no subclasses on the way.
    return [
        classes.class_of(session.survey, definition)
        for module in filter(None, (session.project.module(path) for path, _ in session.project.mentioning(BASE)))
        for definition in module.classes
        if any(_is_computed(module, base) for base in definition.node.bases)
    ]


def _is_computed(module: Module, base: tree.Expr) -> bool:
    binding = module.bindings.get(tree.dotted(base), ())
    is_variable = any(type(each) is tree.Assign for each in tree.walk(binding))
    return is_variable or type(base) in (tree.Call, tree.Conditional, tree.Starred)


def _spellings(session: Session, parent: Class | External, name: str) -> dict[str, list[str]]:
    """Each name by which a class may be given as a base, with the files that give it."""
    project, names = session.project, [name]
    for each in names:
        names += sorted({alias for _, alias in project.mentioning(ALIAS + each)}.difference(names))
    found = {each: [path for path, _ in project.mentioning(BASE + each)] for each in names}
    if isinstance(parent, Class) and not has_too_many(session, parent):
        found[name] += _files_in_package(session, parent)
    return found


def has_too_many(session: Session, cls: Class) -> bool:
    """If so, those in its own package are left out of the answers here."""
    return len(_files_in_package(session, cls)) > session.limits.subclass_files


def may_hide_array(session: Session, cls: Class, name: str) -> bool:
    """Whether one of those that are left out may keep an array in a field."""
    setters = session.project.installed.files_with_array_field(cls.definition.module.package, name)
    return not set(setters).isdisjoint(_files_in_package(session, cls))


def _files_in_package(session: Session, cls: Class) -> Sequence[str]:
    module, name = cls.definition.module, cls.definition.short_name
    if not is_installed(module.path):
        return ()
    spelt = [f"{before}{name}{after}".encode() for before in "(. " for after in "),["]
    return session.project.installed.files_with(module.package, *spelt)


def _by_base(module: Module) -> dict[str, list[ClassDefinition]]:
    found: dict[str, list[ClassDefinition]] = {}
    for definition in module.classes:
        for name in dict.fromkeys(classes.decorator_names(definition.node.bases)):
            found.setdefault(name, []).append(definition)
    return found


def is_heir(child: Class, parent: Class | External) -> bool:
    if isinstance(parent, External):
        return parent in child.ancestors
    return any(each.definition is parent.definition for each in classes.lineage(child)[1:])


def made_by(session: Session, meta: Class) -> list[Class]:
    """The classes of a metaclass."""
    names = [each.definition.short_name for each in (meta, *descendants(session, meta))]
    paths = sorted({path for name in names for path, _ in session.project.mentioning(BASE + name)})
    naming = [
        classes.class_of(session, definition)
        for module in filter(None, map(session.project.module, paths))
        for definition in module.classes
        if tree.dotted(dict(definition.node.keywords).get("metaclass")).rpartition(".")[2] in names
    ]
    return list(dict.fromkeys(each for cls in naming for each in (cls, *descendants(session, cls))))
