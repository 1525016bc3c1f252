"""Finds the classes that declare whether they can be captured, and holds each to its own declaration."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import from_outside
from audit.analysis.domain.lattice import surely
from audit.analysis.domain.values import (
    NONE,
    Class,
    External,
    Instance,
    Member,
    Partial,
    Value,
    options,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import Property, is_callable
from audit.analysis.engine.calling import calls
from audit.analysis.engine.lookup import attributes, default_device
from audit.analysis.inference import classes
from audit.analysis.library.index import is_standard
from audit.analysis.owners import assembly, entry_points, promises
from audit.analysis.owners.feasibility import Theory
from audit.analysis.owners.promises import CAPTURE_SUPPORT, Subject
from audit.analysis.owners.proof import Prover
from audit.analysis.owners.reach import Walk
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.events import FunctionSummary
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.facts import Owner, Promise
from audit.names import matches, path_matches
from audit.settings import Declaration, Mode

Kernel = tuple[ClassDefinition, ClassDefinition, Declaration]
"""A class, the class that speaks for it, and how."""


def find(session: Session, module: Module) -> Iterator[Kernel]:
    for definition in module.classes:
        cls = classes.class_of(session.survey, definition)
        if _may_inherit_a_declaration(session, cls):
            cls = classes.class_of(session, definition)
        for declaration in (*session.settings.declarations, CAPTURE_SUPPORT):
            if declaration.speaks_for is None:
                speaker = definition if _answers(cls, declaration.name) else None
            else:
                speaker = (
                    _speaker(session.survey, cls, declaration)
                    if matches(declaration.speaks_for, definition.name)
                    else None
                )
            if speaker is not None:
                yield definition, speaker, declaration
                break


def _may_inherit_a_declaration(session: Session, cls: Class) -> bool:
    """The survey reads no installed package, and most bases from one are not worth reading."""
    words = [name.encode() for name in sorted(session.declaration_names)]
    packages = {each.name.partition(".")[0] for each in cls.ancestors if type(each) is External}
    return any(
        session.project.installed.files_with(package, *words)
        for package in sorted(packages)
        if not is_standard(package) and not session.index.replaces_source(package)
    )


def _answers(cls: Class, name: str) -> bool:
    """An abstract class leaves the answer to its subclasses."""
    owner = classes.definer(cls, name)
    methods = [each for each in owner.definition.methods if each.short_name == name] if owner else []
    return owner is not None and not (methods and all(map(classes.is_placeholder, methods)))


def _speaker(session: Session, cls: Class, declaration: Declaration) -> ClassDefinition | None:
    """The declaring class nearest by name in the same file, or else in the file of the nearest ancestor."""
    assert declaration.speaks_for is not None
    for each in classes.lineage(cls):
        spoken_for = each.definition
        if not path_matches(declaration.speaks_for.rpartition("::")[0], spoken_for.module.path):
            continue
        candidates = [
            other
            for other in spoken_for.module.classes
            if classes.defines(classes.class_of(session, other), declaration.name)
        ]
        if candidates:
            return max(
                candidates,
                key=lambda other: (
                    _shared_letters(other.short_name, spoken_for.short_name),
                    -len(other.short_name),
                ),
            )
    return None


def _shared_letters(a: str, b: str) -> int:
    return next((count for count, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def owner_of(session: Session, mode: Mode, kernel: Kernel) -> Owner:
    definition, speaker_definition, declaration = kernel
    cls, speaker = classes.class_of(session, definition), classes.class_of(session, speaker_definition)
    logic, subject = session.logic, promises.subject(session, cls)
    # The declaration goes first, so that its atoms are ordered as its own tests are.
    declaring = subject if speaker is cls else promises.subject(session, speaker)
    answers = promises.answers(session, declaring, speaker, declaration)
    methods = _methods(cls) | dict.fromkeys(_methods_set_in_constructor(subject.value.value, cls))
    points = {name: method for name, method in methods.items() if _is_entry_point(session, name, declaration)}
    assumption = assembly.assumed(session, mode, definition.module, subject.value)
    walk = Walk(
        session,
        [
            assembly.start_of(session, _enter(session, subject, cls, name, place), subject.valid)
            for name in points
            for place in default_device.under_owner(session, definition)
        ],
        assumption,
    )
    theory = Theory(session, {*walk.conditions(), *answers[:3], subject.valid})
    prover = Prover(logic, theory, subject, answers, walk.writes)
    owner = assembly.build(session, definition.name, "kernel", definition.place, walk, theory, prover)
    can_decline = theory.allows(answers.declines, subject.valid)
    if not theory.allows(answers.declines, theory.as_constructed):
        can_decline &= not any(
            theory.allows(hit.may, theory.as_constructed) for hits in walk.sites.values() for hit in hits
        )
    always = can_decline and not theory.allows(prover.undeclined, theory.as_constructed)
    return replace(
        owner,
        captured=not can_decline,
        entry_points=tuple(sorted(method.place for method in points.values() if method)),
        ancestors=tuple(each.definition.name for each in classes.lineage(cls)[1:]),
        promise=Promise(
            promises.place_of(speaker, declaration.name), declaration.name, can_decline, always, answers.reasons
        ),
        output_policy=_policy(promises.read(session, subject, cls, "output_policy")[1]),
        methods=tuple(sorted(name for name, method in methods.items() if _is_real(session, cls, name, method))),
    )


def _methods(cls: Class) -> dict[str, Definition | None]:
    """By name. None for one that is assigned rather than defined, such as `__call__ = execute`."""
    found: dict[str, Definition | None] = {}
    for each in reversed(classes.lineage(cls)):
        own = {method.short_name: method for method in reversed(each.definition.methods)}
        found.update({name: own.get(name) for name in each.definition.bindings})
    return found


def _is_real(session: Session, cls: Class, name: str, method: Definition | None) -> bool:
    return not classes.is_placeholder(method) if method else classes.member(session, cls, name) != NONE


def _methods_set_in_constructor(kernel: Value, cls: Class) -> Iterator[str]:
    """As in `self.execute = self._fast`."""
    for name, field in (kernel.born or {}).items() if type(kernel) is Instance else ():
        bound = [each.positional for each in options(plain(surely(field))) if type(each) is Partial]
        receivers = [plain(each[0]) for each in bound if each]
        is_cut = origins.is_cut(surely(field), *receivers)
        is_own = any(type(each) is Instance and each.cls == cls for each in receivers)
        if not classes.defines(cls, name) and (is_own or is_cut):
            yield name


def _is_entry_point(session: Session, name: str, declaration: Declaration) -> bool:
    if declaration.entry_points:
        return any(fnmatchcase(name, pattern) for pattern in declaration.entry_points)
    is_public = name == "__call__" or not name.startswith("_")
    return is_public and name not in ("close", *session.declaration_names, *session.settings.setup_methods)


def _enter(session: Session, subject: Subject, cls: Class, name: str, default_place: str) -> FunctionSummary:
    frame, node = entry_points.caller_frame(session, cls.definition, Purpose.SITES)
    frame.scoped(default_place=default_place)
    member = classes.member(session, cls, name)
    value = attributes.attribute(frame, subject.value, name, node)
    is_property = type(member) is Property
    is_cut = origins.is_cut(value)
    if not is_property and (is_callable(value) or is_cut) and not isinstance(plain(value), Class | Instance):
        calls.call(frame, value, from_outside(), node)
    frame.summary.returns = frame.logic.may(frame.state.path)
    return frame.summary


def _policy(traced: Value) -> str | None:
    value = plain(traced)
    if type(value) is Member or type(value) is External:
        return value.name.rpartition(".")[2]
    return string_of(value)
