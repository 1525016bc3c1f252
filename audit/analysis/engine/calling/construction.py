"""Calls a class."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, anything, given
from audit.analysis.domain.lattice import aged, join, keep, loosen, mapping, stored, surely, widen, with_fields
from audit.analysis.domain.values import (
    ANY_FIELD,
    CONTENTS,
    FRESH,
    NO_FIELDS,
    NOTHING,
    UNKNOWN,
    Class,
    Fields,
    Instance,
    Seq,
    Value,
    const,
    plain,
)
from audit.analysis.domain.wrappers import Descriptor, NamedTupleType, is_callable
from audit.analysis.engine.calling import abstraction, call_policy, calls, methods, outlines, unknown_calls
from audit.analysis.engine.lookup import (
    attributes,
    class_making,
    default_device,
    inherited_containers,
    library_bases,
    transplanting,
)
from audit.analysis.engine.syntax import expressions
from audit.analysis.inference import classes, cut_objects, declared_types, guessing, parameters, subclasses
from audit.analysis.program.modules import ClassDefinition
from audit.analysis.state.events import BUILT
from audit.analysis.state.flow import temporary
from audit.analysis.state.frame import Frame
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree

NEW = "new"
"""The temporary that holds an object while its constructor runs."""


def instantiate(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    if classes.is_enum(cls):
        return Instance(cls, True)
    if classes.inherits(cls, "TypedDict"):
        return mapping({const(name): plain(value) for name, value in arguments.keywords.items()}, UNKNOWN, UNKNOWN)
    if not frame.policy.lists_stores and call_policy.may_skip_constructor(frame, cls, arguments):
        return Instance(cls, True)
    is_detailed = frame.policy.passes_details or frame.policy.lists_stores
    if not is_detailed and not any(abstraction.is_informative(each, UNKNOWN) for each in arguments.values()):
        return Instance(cls, True)
    if call_policy.builds_graphs_under_capture(frame, cls):
        with frame.scoped(megamorphic=True):
            return instantiate(frame, cls, arguments, node)
    others = _allocate(frame, cls, arguments, node) if frame.policy.passes_details else NOTHING
    built = construct(frame, cls, arguments, node)
    frame.store(cls, BUILT, built)
    if frame.scope.megamorphic and frame.wants_sites:
        # That call is run late, so the fields take a run of their own.
        with frame.scoped(for_value=True):
            return outlines.of(frame.session, instantiate(frame, cls, arguments, node))
    if frame.policy.passes_details and call_policy.is_distant(frame):
        # Its constructor's own calls may have been left out. What those set is as usual.
        built = outlines.of(frame.session, built)
    return join(aged(built), others) if classes.defines(cls, "__new__") else built


def _allocate(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    """Run a metaclass's `__call__`, `__del__` and `__new__`. Return what the last gives that is of another class."""
    session = frame.session
    if frame.wants_sites and (meta := class_making.metaclass(session, cls)) is not None:
        unknown_calls.call_aside(
            frame, classes.member(session, meta, "__call__") or NOTHING, arguments.after(cls, None), node
        )
    if frame.wants_sites and (finaliser := classes.member(session, cls, "__del__")) is not None:
        # What captured code makes may also die there.
        with frame.scoped(guessing=True):
            unknown_calls.call_aside(frame, finaliser, given(Instance(cls, True)), node)
    new = classes.member(session, cls, "__new__")
    if new is None:
        return NOTHING
    state = frame.state.copy()
    made = plain(calls.call(frame, new.inner if isinstance(new, Descriptor) else new, arguments.after(cls, None), node))
    frame.restore(state)
    return keep(made, lambda each: aged(each) if type(each) is Instance and each.cls != cls else NOTHING)


def replaced(record: Instance, arguments: Arguments) -> Value:
    """A copy with the fields that the keywords name."""
    if arguments.more_keywords is not None:
        held = {**(record.born or {}), **record.fields}
        record = with_fields(record, {name: loosen(surely(each)) for name, each in held.items()})
    return with_fields(record, arguments.keywords)


def as_dictionary(frame: Frame, record: Value, node: tree.Spanned) -> Value:
    names = classes.record_fields(frame.session, record.cls) if type(record) is Instance else {}
    entries: dict[Value, Value] = {
        const(name): plain(attributes.attribute(frame, record, name, node)) for name in names
    }
    return mapping(entries) if entries else UNKNOWN


def construct(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> Value:
    return _construct(frame, Instance(cls, True, FRESH), arguments, node)


def _construct(frame: Frame, instance: Instance, arguments: Arguments, node: tree.Spanned) -> Value:
    cls = instance.cls
    builder = next(
        (each for each in classes.lineage(cls) if classes.is_record(each) or "__init__" in each.definition.bindings),
        None,
    )
    if builder is None:
        base = inherited_containers.base_of(frame.session, cls) or library_bases.stateful(frame.session, cls)
        if base is None:
            return with_fields(instance, _of_named_tuple(frame, cls, arguments, node))
        return with_fields(instance, {CONTENTS: inherited_containers.built(frame, base, arguments, node)})
    method = "__init__"
    if method not in builder.definition.bindings:
        instance, method = _fill(frame, instance, arguments, node), "__post_init__"
        if not classes.defines(cls, method):
            return instance
        declaring = classes.record_fields(frame.session, cls).items()
        passed = [name for name, owner in declaring if "InitVar" in tree.sketch(owner.annotated[name].annotation)]
        arguments = given(*(instance.fields[name] for name in passed))
    arguments.receiver = holder = temporary(node, NEW)
    outer = frame.state.locals.get(holder.id)
    frame.state.locals[holder.id] = instance
    methods.call_method(frame, instance, method, arguments, node)
    built = frame.state.locals.pop(holder.id, instance)
    if outer is not None:
        frame.state.locals[holder.id] = outer
    return built


def _of_named_tuple(frame: Frame, cls: Class, arguments: Arguments, node: tree.Spanned) -> dict[str, Value]:
    """The fields of a class whose base is a call of `namedtuple`."""
    for each in classes.lineage(cls) if UNKNOWN in cls.ancestors else ():
        for written in each.definition.node.bases:
            base = expressions.evaluate(Frame(frame.session, each.definition.module, "<module>"), written)
            made = calls.call(frame, base, arguments, node) if type(base) is NamedTupleType else base
            if type(made) is Seq:
                return dict(zip(made.names, made.items or (), strict=False))
            if origins.is_cut(made):
                return {ANY_FIELD: made}
    return {}


def _fill(frame: Frame, instance: Instance, arguments: Arguments, node: tree.Spanned) -> Instance:
    """What a dataclass's own constructor does."""
    session, values = frame.session, {}
    for position, (name, owner) in enumerate(classes.record_fields(session, instance.cls).items()):
        value = arguments.positional[position] if position < len(arguments.positional) else arguments.keywords.get(name)
        if value is None and arguments.more is None and arguments.more_keywords is None:
            value = classes.member(session, instance.cls, name)
            _call_factory(frame, owner, name, node)
            if value is not None and parameters.has_open_defaults(session, instance.cls.definition):
                value = widen(value)
        annotation = owner.annotated[name].annotation
        assert annotation is not None
        declared = session.memo.ask(
            ("declared", owner, name), UNKNOWN, declared_types.annotated, session, owner.module, annotation
        )
        value = cut_objects.refine(session, stored(value or UNKNOWN), declared)
        values[name] = guessing.named(hint, value) if (hint := session.hint(name)) else value
        if not frame.policy.passes_details:
            values[name] = loosen(values[name])
    return with_fields(instance, values)


def _call_factory(frame: Frame, owner: ClassDefinition, name: str, node: tree.Spanned) -> None:
    """A field's default is made again for each instance."""
    default = owner.annotated[name].value if frame.wants_sites and frame.policy.passes_details else None
    for keyword, written in default.keywords if type(default) is tree.Call else ():
        if keyword.endswith("factory"):
            factory = expressions.evaluate(Frame(frame.session, owner.module, owner.node.name), written)
            unknown_calls.call_aside(frame, factory if is_callable(factory) else NOTHING, given(), node)


def generic_fields(session: Session, cls: Class) -> Fields:
    """The fields of an instance built from unknown arguments."""
    return session.memo.ask(("born", cls), NO_FIELDS, _generic_fields, session, cls)


def usual_field(session: Session, cls: Class, name: str) -> Value | None:
    """What a constructor puts there, at a cost that does not grow with the class."""
    return surveyed_field(session, cls, name) if is_costly(session, cls) else generic_fields(session, cls).get(name)


def is_costly(session: Session, cls: Class) -> bool:
    """The constructors of large classes read each other's fields. Run for those in turn, they would be one cycle."""
    if session.survey is session or is_installed(cls.definition.module.path) or cls.closure:
        return False
    return session.memo.repeat(("costly", cls), _is_large, session, cls)


def _is_large(session: Session, cls: Class) -> bool:
    names = {name for each in classes.lineage(cls) for name in each.definition.writers}
    return len(names) > session.limits.surveyed_fields


def surveyed_field(session: Session, cls: Class, name: str) -> Value | None:
    """What the survey sees a constructor put there."""
    return session.memo.ask(("surveyed field", cls, name), None, _surveyed_field, session, cls, name)


def _surveyed_field(session: Session, cls: Class, name: str) -> Value | None:
    found = generic_fields(session.survey, classes.class_of(session.survey, cls.definition)).get(name)
    return None if found is None else transplanting.transplanted(session, found)


def _generic_fields(session: Session, cls: Class) -> Fields:
    frame = Frame(session, cls.definition.module, cls.definition.node.name)
    if session.policy.trusts_constants and default_device.may_surround(session, cls.definition.module):
        frame.scoped(default_place=default_device.EITHER)
    has_heirs = session.policy.follows_overrides and bool(subclasses.descendants(session, cls))
    built = _construct(
        frame, Instance(cls, True, FRESH, stands_for_subclasses=has_heirs), anything(), tree.Opaque(0, 0, "unknown")
    )
    return _fields_at_birth(built) if type(built) is Instance else NO_FIELDS


def _fields_at_birth(built: Instance) -> Fields:
    """An instance ages early if its constructor hands it to others."""
    return built.fields if built.age == FRESH else Fields({**(built.born or {}), **built.fields})
