"""Attributes by name, classes, copies, and what the models need to know of a function."""

from __future__ import annotations

import re

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.arrays import tensors
from audit.analysis.tracing.evaluator.lookup import imports, library, namespaces
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes, functions, introspection, unknowns
from audit.analysis.tracing.evaluator.syntax import conditions, exceptions, expressions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    FALSE,
    NONE,
    Arguments,
    Bound,
    Choice,
    Class,
    Descriptor,
    Dict,
    Function,
    Generator,
    Globals,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Source,
    Super,
    Tensor,
    Unknown,
    Value,
    given,
    is_none,
    leaves,
    origins_of,
    text_of,
    with_origins,
)
from audit.analysis.tracing.machine import CAPTURE, At, Frame, Native
from audit.analysis.tracing.recording import host, lifetime, outputs, work
from audit.source import tree


def _attribute_named(name: Value) -> str | None:
    """A private attribute is kept as its class spells it, which is not the string that Python finds it by."""
    text = text_of(name)
    if text is None or "__" not in text or text.endswith("__"):
        return text
    return f"_{text}" if text.startswith("__") else re.sub(r"^_[A-Z]\w*?(?=__)", "", text)


def _lookup(frame: Frame, base: Value, name: Value, node: tree.Spanned) -> Value:
    """ABSENT, or a choice that has it, where there may be no such attribute."""
    m = frame.m
    if type(name) is Choice:
        return forking.split(m, name, lambda each: _lookup(frame, base, each, node))
    text = _attribute_named(name)
    if text is None:
        is_data = type(base) is Unknown and not unknowns.may_be_array(base)
        # The summaries try each name of a module of the project's.
        source = Source.OUTSIDE if type(base) is Globals and base.is_project else Source.UNSEEN
        value: Value = Unknown(m.token_of(base, name), source=Source.SETTING if is_data else source)
        return Choice(m.token_of("has", base, name), value, ABSENT)
    value = attributes.find_or_catch(frame, base, text, node)
    if type(base) is Unknown and type(value) is Unknown:
        has = conditions.undecided(m, m.token_of("has", base, name), base)
        return forking.mapped(m, has, lambda each: value if getattr(each, "value", False) else ABSENT)
    return value


def _getattr(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    value, name = _attribute_or_default(frame, arguments, node), text_of(arguments.at(1))
    if frame.m.graph is not None and frame.module.is_project:
        # Its name decides what it is, and so what a call of it does.
        origins = origins_of(arguments.at(1))
        if any(type(each) is not Known and type(each) is not Unknown for each in leaves(value)):
            work.freeze(frame.m.graph, At(frame, node), origins)
        value = with_origins(value, origins)
    if not frame.m.assumed or name is None or type(node) is not tree.Call or not node.arguments:
        return value
    return expressions.as_assumed(frame, tree.Attribute(node.start, node.end, node.arguments[0], name), value)


def _attribute_or_default(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, (base, name), default = frame.m, (arguments.at(0), arguments.at(1)), arguments.get(2)
    if default is None and (text := _attribute_named(name)) is not None:
        return attributes.load(frame, base, text, node)
    found = _lookup(frame, base, name, node)
    if default is None:
        return exceptions.fail(m, "AttributeError") if found is ABSENT else forking.present(found)
    if found is ABSENT and type(base) is Instance and (text := text_of(name)):
        return host.in_place_of(frame, base, text, default, node)
    return forking.mapped(m, found, lambda each: default if each is ABSENT else each)


def _hasattr(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    base, name = arguments.at(0), text_of(arguments.at(1))
    found = _lookup(frame, base, arguments.at(1), node)
    if found is ABSENT and type(base) is Instance and name and frame.module.is_project:
        return host.in_place_of(frame, base, name, Known(False), node, is_miss=True)
    return forking.mapped(frame.m, found, lambda each: Known(each is not ABSENT))


def _setter(is_plain: bool, deletes: bool = False) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        base, value = arguments.at(0), ABSENT if deletes else arguments.at(2)

        if frame.m.graphs and frame.module.is_project and not is_plain:
            value = outputs.keep(frame, value, node)

        def store(name: Value) -> Value:
            if (text := _attribute_named(name)) is not None:
                (attributes.store_plainly if is_plain else attributes.store)(frame, base, text, value, node)
            elif not deletes:
                forking.split(frame.m, base, lambda each: _set_any(frame, each, value, node))
            return NONE

        return forking.split(frame.m, arguments.at(1), store)

    return native


def _set_any(frame: Frame, base: Value, value: Value, node: tree.Spanned) -> Value:
    """An attribute whose name is unknown. It may be any public one that holds data."""
    m = frame.m
    m.escaped.append(value)
    if type(base) is not Instance:
        m.is_doubted |= next(each for each in frame.stack() if not each.module.is_model).module.is_project
        return NONE
    base.is_open = True
    declared = [
        name
        for each in getattr(base.cls, "mro", ())
        if type(each) is Class and each.definition
        for name in each.definition.annotated
    ]
    for name in dict.fromkeys([*base.cells, *(declared if frame.module.is_project else ())]):
        held = base.cells.get(name, ABSENT)
        if not name.startswith("_") and (type(held) is Known or held is ABSENT):
            new = unknowns.derive(m, value, name) if type(value) is Unknown else value
            host.write(frame, base, name, Choice(m.tests.fresh(), new, held), node)
    return NONE


def _getattribute(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    base = arguments.at(0)

    def load(name: Value) -> Value:
        if type(base) is not Instance or (text := text_of(name)) is None:
            return forking.present(_lookup(frame, NONE if type(base) is Instance else base, name, node))
        found = attributes.of_instance(frame, base, text, node)
        if found is ABSENT or type(found) is Choice:
            return forking.split(frame.m, found, lambda each: _missing(frame) if each is ABSENT else each)
        return found

    return forking.split(frame.m, arguments.at(1), load)


def _missing(frame: Frame) -> Value:
    exceptions.fail(frame.m, "AttributeError")
    return ABSENT


def _type(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if len(arguments.positional) == 3:
        return classes.from_members(frame, None, arguments, node)
    return forking.mapped(frame.m, arguments.at(0), lambda each: introspection.type_of(frame.m, each))


def _super(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    caller = frame.twin or frame
    function, named = caller.function, arguments.get(0)
    if type(named) is Class and len(arguments.positional) == 2:
        return Super(named, arguments.at(1))
    if function is None or function.owner is None or caller.scope is None or not function.definition.node.parameters:
        return unknowns.unseen(frame.m)
    return Super(function.owner, caller.scope.cells.get(function.definition.node.parameters[0].name, NONE))


def _new(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    cls = arguments.at(0)
    return classes.allocate(frame, cls, arguments.rest(), node) if type(cls) is Class else unknowns.unseen(frame.m)


def _call_class(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    cls = arguments.at(0)
    return classes.instantiate(frame, cls, arguments.rest(), node) if type(cls) is Class else unknowns.unseen(frame.m)


def _vars(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return (
        attributes.load(frame, arguments.at(0), "__dict__", node)
        if arguments.positional
        else _locals(frame, arguments, node)
    )


def _locals(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return frame.m.new_dict(
        {name: each for name, each in frame.scope.cells.items() if name.isidentifier()} if frame.scope else {}
    )


def _globals(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    frame.m.is_doubted |= frame.module.is_project
    return library.construct(frame, "_tracing.Variables", frame.module)


def _dir(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, subject = frame.m, arguments.at(0)
    cls = subject.cls if type(subject) is Instance else subject
    if type(cls) is not Class:
        return library.construct(frame, "_tracing.Variables", subject)
    names = {name for each in cls.mro if type(each) is Class for name in introspection.own_names(m, each)}
    return m.new_list([Known(name) for name in sorted(names.union(subject.cells if type(subject) is Instance else ()))])


def _own_names(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, owner = frame.m, arguments.at(0)
    if type(owner) is Globals:
        return Items(tuple(map(Known, imports.names_in(m, owner))))
    if type(owner) is Class:
        return Items(tuple(map(Known, introspection.own_names(m, owner))))
    return Items((), (m.unknown(abstract.STR),))


def _own_member(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    cls, name = arguments.at(0), text_of(arguments.at(1))
    found = namespaces.find(frame.m, cls, name) if type(cls) is Class and name is not None else None
    return arguments.at(2) if found is None else forking.present(found)


def _copy(is_deep: bool) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        first, hook = arguments.at(0), "__deepcopy__" if is_deep else "__copy__"
        if (
            frame.m.graph is not None
            and type(first) is Instance
            and (own := attributes.special(frame, first, hook, node))
        ):
            return calls.call(frame, own, given(frame.m.new_dict()) if is_deep else given(), node)
        return _Copier(frame, node).copy(arguments.at(0), 1 << 30 if is_deep else 1)

    return native


class _Copier:
    def __init__(self, frame: Frame, node: tree.Spanned) -> None:
        self._frame, self._node = frame, node
        self._done: dict[Value, Value] = {}

    def copy(self, value: Value, depth: int) -> Value:
        m = self._frame.m
        if not depth or value in self._done:
            return self._done.get(value, value) if depth else value
        made: Holder
        match value:
            case Choice():
                return Choice(value.token, self.copy(value.yes, depth), self.copy(value.no, depth))
            case Items():
                parts = (
                    tuple([self.copy(each, depth - (depth == 1)) for each in part])
                    for part in (value.known, value.extra)
                )
                return Items(next(parts), next(parts), value.names, value.is_shape)
            case Bound():
                return Bound(value.function, self.copy(value.receiver, depth - 1))
            case Tensor() if depth > 1:
                made = tensors.call_method(
                    self._frame, value, "clone" if value.array.library == "torch" else "copy", given(), self._node
                )  # type: ignore[assignment]
                setattr(made, "is_parameter", value.is_parameter)  # noqa: B010
                self._done[value] = made
                return made
            case Instance() if not any(
                getattr(each, "api", "").startswith("enum.") for each in getattr(value.cls, "mro", ())
            ):
                made = Instance(m.trail.tick(), value.cls)
                self._done[value] = made
                made.inner, made.is_open = value.inner and self.copy(value.inner, depth), value.is_open
            case List():
                made = self._done[value] = List(m.trail.tick(), Items(()), value.kind)
            case Dict():
                made = self._done[value] = Dict(m.trail.tick())
                made.keys = dict(value.keys)
            case _:
                return value
        made.cells = {key: self.copy(each, depth - 1) for key, each in value.cells.items()}
        return made


def _parameters(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Of a function: each one's name, kind, default and annotation, with the second argument for none."""
    function, empty = arguments.at(0), arguments.at(1)
    if type(function) is not Function:
        return NONE
    return Items(
        tuple(
            Items(
                (
                    Known(each.name),
                    Known(each.kind),
                    functions.default_of(frame, function, each) or empty,
                    empty if each.annotation is None else frame.m.unknown(),
                )
            )
            for each in function.definition.node.parameters
        )
    )


def _function(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A function that is made from another's code is taken to be a copy of it."""
    model = getattr(arguments.at(0), "cells", {}).get("function")
    if type(model) is not Function:
        return unknowns.unseen(frame.m)
    made = Function(frame.m.trail.tick(), model.definition, model.module, model.scope)
    made.defaults, made.owner = model.defaults, model.owner
    return made


def _first_annotation(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    function = arguments.at(0)
    written = (
        [each.annotation for each in function.definition.node.parameters if each.annotation]
        if type(function) is Function
        else []
    )
    if not written or type(function) is not Function:
        return frame.m.unknown()
    return expressions.evaluate(namespaces.frame_of(frame.m, function.module), written[0])


def _api(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """The name of the library's class that an object is an instance of."""
    ancestors = getattr(getattr(arguments.at(0), "cls", None), "mro", ())
    names = [each.api.rpartition(".")[2] for each in ancestors if type(each) is Class and each.api]
    return Known(next((each for each in names if not each.startswith("_")), ""))


class _Suspended(Exception):
    pass


def _start_generator(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """Run a context manager's generator up to its `yield`. Returns what it yields, and what it has changed."""
    m, generator = frame.m, arguments.at(0)
    yielded: list[Value] = []

    def take(item: Value) -> None:
        yielded.append(item)
        raise _Suspended

    earlier, (mark, began) = set(m.trail.parked), m.trail.open()
    try:
        if type(generator) is Generator:
            generator.run(frame, node, take)
    except _Suspended:
        m.trail.parked[:] = [each for each in m.trail.parked if each in earlier]
    finally:
        changes = {cell: before for cell, before in m.trail.changes_since(mark).items() if cell[0].born <= began}
        m.trail.close()
    return Items((yielded[0] if yielded else unknowns.unseen(m), Known(tuple(changes.items()))))


def _undo(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """The rest of such a generator is taken to put back what its start changed."""
    m = frame.m
    # The summaries see what else it does.
    m.is_doubted |= m.graph is not None and any(each.module.is_project for each in frame.stack())
    for (holder, key), before in getattr(arguments.at(0), "value", None) or ():
        if holder is m.context and key == CAPTURE:
            lifetime.end(frame, node)
        elif holder is m.context or type(before) in (Known, Choice, Unknown):
            m.trail.write(holder, key, before)
    return NONE


def _descriptor(kind: str) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        setter = arguments.get(1, "fset")
        return Descriptor(kind, arguments.at(0, "fget"), None if is_none(setter) else setter)

    return native


def _first(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return arguments.at(0)


def _nothing(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return NONE


NATIVES: dict[str, Native] = {
    "getattr inspect.getattr_static": _getattr,
    "hasattr": _hasattr,
    "setattr": _setter(is_plain=False),
    "delattr builtins.object.__delattr__": _setter(is_plain=True, deletes=True),
    "builtins.object.__setattr__": _setter(is_plain=True),
    "builtins.object.__getattribute__": _getattribute,
    **{f"builtins.{kind}.__new__": _new for kind in ("object", "tuple", "str", "int", "dict")},
    "builtins.object.__init__ builtins.object.__init_subclass__ builtins.type.__init__ abc.ABCMeta.__init__": _nothing,
    "builtins.type.__new__ abc.ABCMeta.__new__": lambda frame, arguments, node: classes.from_members(
        frame, arguments.at(0), arguments.rest(), node
    ),
    "builtins.type.__call__ abc.ABCMeta.__call__": _call_class,
    "object": lambda frame, arguments, node: Holder(frame.m.trail.tick()),
    "type": _type,
    "super": _super,
    "vars": _vars,
    "locals": _locals,
    "globals": _globals,
    "dir": _dir,
    "id": lambda frame, arguments, node: (
        Known(id(arguments.at(0))) if isinstance(arguments.at(0), Holder) else frame.m.unknown(abstract.INT)
    ),
    "property abc.abstractproperty": _descriptor("property"),
    "staticmethod": _descriptor("staticmethod"),
    "classmethod": _descriptor("classmethod"),
    "copy.copy": _copy(is_deep=False),
    "copy.deepcopy": _copy(is_deep=True),
    "typing.cast torch.jit.annotate": lambda frame, arguments, node: arguments.at(1),
    """abc.abstractmethod typing.final typing.overload typing.override typing.runtime_checkable typing.no_type_check
    functools.total_ordering enum.unique weakref.proxy types.MappingProxyType""": _first,
    "types.FunctionType": _function,
    "types.MethodType": lambda frame, arguments, node: Bound(arguments.at(0), arguments.at(1)),
    "_tracing.bind": lambda frame, arguments, node: (
        arguments.at(0) if is_none(arguments.at(1)) else Bound(arguments.at(0), arguments.at(1))
    ),
    "inspect.iscoroutinefunction inspect.isbuiltin inspect.isabstract": lambda frame, arguments, node: FALSE,
    "_tracing.api": _api,
    "_tracing.absent": lambda frame, arguments, node: exceptions.fail(frame.m, "AttributeError"),
    "_tracing.first_annotation": _first_annotation,
    "_tracing.is_method": lambda frame, arguments, node: Known(isinstance(arguments.at(0), Function | Descriptor)),
    "_tracing.is_object": lambda frame, arguments, node: Known(
        all(isinstance(each, Holder) for each in leaves(forking.usable(arguments.at(0))))
    ),
    "_tracing.own_names": _own_names,
    "_tracing.own_member": _own_member,
    "_tracing.parameters": _parameters,
    "_tracing.start_generator": _start_generator,
    "_tracing.undo": _undo,
    "_tracing.unknown": lambda frame, arguments, node: frame.m.unknown(),
    "_tracing.unknown_int": lambda frame, arguments, node: frame.m.unknown(abstract.INT),
    "_tracing.unknown_float": lambda frame, arguments, node: frame.m.unknown(abstract.FLOAT),
    "_tracing.setting": lambda frame, arguments, node: frame.m.unknown(source=Source.SETTING),
    "_tracing.unseen": lambda frame, arguments, node: unknowns.unseen(frame.m),
    "_tracing.is_known": lambda frame, arguments, node: Known(type(arguments.at(0)) not in (Unknown, Choice)),
}
