"""What a decorator, a metaclass or `__init_subclass__` stores on a class as its `class` statement runs."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from audit.analysis.domain.arguments import Arguments, anything, given
from audit.analysis.domain.lattice import mapping
from audit.analysis.domain.values import (
    STR,
    UNKNOWN,
    Class,
    Function,
    Mapping,
    Unknown,
    const,
    options,
    string_of,
)
from audit.analysis.domain.wrappers import Descriptor
from audit.analysis.engine.calling import calls, closures, functions
from audit.analysis.engine.syntax import expressions
from audit.analysis.inference import classes
from audit.analysis.program.modules import ClassDefinition, Definition
from audit.analysis.state.events import FunctionSummary, Store
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree

_NAMESPACE = "<namespace>"
_NONE: list[Store] = []


def stores(survey: Session, definition: ClassDefinition) -> list[Store]:
    return survey.memo.ask(("made", definition), _NONE, _as_it_is_made, survey, definition)


def _as_it_is_made(survey: Session, definition: ClassDefinition) -> list[Store]:
    cls, node = classes.class_of(survey, definition), tree.Opaque(definition.node.start, definition.node.end, "unknown")
    meta, hook = metaclass(survey, cls), classes.member(survey, cls, "__init_subclass__", after=definition)
    if meta is None and hook is None and not definition.node.decorators:
        return []
    frame = Frame(survey, definition.module, "<module>", purpose=Purpose.STORES)
    if meta is not None:
        namespace = mapping({const(each.short_name): Function(each) for each in definition.methods}, STR, UNKNOWN)
        for name, first in (("__new__", meta), ("__init__", cls)):
            if (method := classes.member(survey, meta, name)) is not None:
                calls.call(frame, method, given(first, const(definition.short_name), UNKNOWN, namespace), node)
    if hook is not None:
        calls.call(frame, hook.inner if isinstance(hook, Descriptor) else hook, anything(cls), node)
    # What a root's decorator wraps around the class is what captures it, and no part of the captured code.
    roots = [root.decorator.rpartition(":")[2].rpartition(".")[2] for root in survey.settings.roots if root.decorator]
    pairs = zip(definition.node.decorators, classes.decorator_names(definition.node.decorators), strict=True)
    made = closures.decorate(frame, cls, [each for each, name in pairs if name not in roots])
    # A decorator may put a subclass in its place.
    heirs = [each for each in options(made) if type(each) is Class and cls in each.ancestors]
    overrides = [
        Store(cls, method.short_name, classes.member(survey, heir, method.short_name) or UNKNOWN)
        for heir in heirs
        for method in heir.definition.methods
    ]
    return [*_stores_on(survey, cls, meta, frame.summary, set()), *overrides]


def _stores_on(
    survey: Session, cls: Class, meta: Class | None, summary: FunctionSummary, seen: set[Definition]
) -> Iterator[Store]:
    for store in summary.stores:
        if store.name == _NAMESPACE and type(store.value) is Mapping:
            yield from (Store(cls, string_of(key) or "", each) for key, each in store.value.entries.items())
        elif cls in store.holders or (meta is not None and type(store.holder) is Unknown):
            yield replace(store, holder=cls)
    for function, values in summary.invocations:
        if function.definition not in seen and (cls in values or meta in values):
            seen.add(function.definition)
            if inner := functions.summarise(survey, functions.CallContext(function, values, Purpose.STORES)):
                yield from _stores_on(survey, cls, meta, inner, seen)


def note_new_class(frame: Frame, arguments: Arguments) -> None:
    """For `type.__new__(meta, name, bases, namespace)`."""
    if len(arguments.positional) >= 3:
        frame.store(UNKNOWN, _NAMESPACE, arguments.positional[-1])


def metaclass(session: Session, cls: Class) -> Class | None:
    """If it is the project's."""
    for definition in (each.definition for each in classes.lineage(cls)):
        if (written := dict(definition.node.keywords).get("metaclass")) is not None:
            meta = expressions.evaluate(Frame(session, definition.module, "<module>"), written)
            return meta if type(meta) is Class else None
    return None
