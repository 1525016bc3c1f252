"""Reads and writes `value[index]`."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import element_of, gated, join, known, many, mapping, sequence, stored
from audit.analysis.domain.placement import arrays_in
from audit.analysis.domain.values import (
    GUESSED,
    HOST,
    HOST_OBJECT,
    NONE,
    NOTHING,
    PROBABLY_SCALAR,
    STR,
    UNKNOWN,
    Array,
    Class,
    Const,
    Either,
    External,
    Gated,
    Generic,
    Host,
    Instance,
    Mapping,
    Object,
    Origin,
    Seq,
    SliceValue,
    Symbol,
    Unknown,
    Value,
    has_hint,
    options,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import KERNEL, Descriptor, Factory, is_callable
from audit.analysis.engine.calling import calls, forks, library_calls, methods, unknown_calls
from audit.analysis.engine.capture import warm_up
from audit.analysis.engine.lookup import attributes, inherited_containers, namespaces
from audit.analysis.engine.syntax import assignment, containers, iteration, special_methods, strings
from audit.analysis.inference import classes, guessing
from audit.analysis.library import arrays
from audit.analysis.library.predicates import index_parts
from audit.analysis.state import symbols
from audit.analysis.state.frame import Frame
from audit.source import tree

ANY_ITEM = "[]"


def load(frame: Frame, traced: Value, key: Value, node: tree.Subscript) -> Value:
    base, index = plain(traced), plain(key)
    if type(key) is Symbol and type(base) is Mapping and (chosen := _by_state(frame, base, key)) is not None:
        return chosen
    if type(node.value) is tree.Call and tree.dotted(node.value.callee) == "globals":
        return attributes.matching_globals(frame, frame.module, index)
    _read_bounds(frame, index, node)
    value = _load(frame, base, index, node)
    if type(traced) is Symbol and type(base) is not Array:
        return symbols.derive("{}[{}]", (traced, key), value)
    if type(traced) is Gated and traced.path:
        step = traced.path[0]
        if step == ANY_ITEM and type(index) is SliceValue:
            return gated(value, traced.path)
        if step == ANY_ITEM or (type(index) is Const and step == str(index.value)):
            return gated(value, traced.path[1:])
    return value


def _by_state(frame: Frame, table: Mapping, key: Symbol) -> Value | None:
    """For `STEPS[self.mode]`: each entry, under the condition that chooses it."""
    if not table.entries or table.rest is not NOTHING or not all(map(is_callable, table.entries.values())):
        return None
    tests = [symbols.compare(frame, "==", key, each, (None, None)) for each in table.entries]
    alternatives = [(value, when) for value, when in zip(table.entries.values(), tests, strict=True) if when]
    return frame.choose(alternatives) if len(alternatives) == len(tests) else None


def _read_bounds(frame: Frame, index: Value, node: tree.Subscript) -> None:
    written = node.index.items if type(node.index) is tree.Display else [node.index]
    for position, either in enumerate(index_parts(index)):
        for part in (each for each in options(either) if type(each) is SliceValue):
            source = written[position] if position < len(written) else None
            for number, bound in enumerate(part.bounds):
                if type(bound) is not Const:
                    library_calls.read(
                        frame, bound, "index", node, source.bounds[number] if type(source) is tree.Slice else source
                    )


def _load(frame: Frame, base: Value, index: Value, node: tree.Subscript) -> Value:
    if type(base) is Unknown:
        if base.origin is Origin.CUT and arrays_in(index):
            frame.limit(node, base.source)
        elif Origin.ARGUMENT <= base.origin < Origin.CUT and not base.hint and frame.policy.presumes_gpu:
            # A mask would show that it is an array.
            frame.limit_if_cut(node, index)
        base = _guess(frame, base, index, node)
    if type(base) is Array and base.library == "torch" and strings.is_string(index):
        return UNKNOWN
    if type(base) is Array:
        index = _paired(frame, index)
        arguments = Arguments([index], [node.index], receiver=node.value)
        library_calls.call_array_method(frame, base, "__getitem__", arguments, node)
        return arrays.indexed(base, next((each for each in options(index) if each != NONE), index))
    if type(base) is Seq:
        return _of_sequence(frame, base, index, node)
    if type(base) is Mapping:
        special_methods.use_as_key(frame, index, node)
        for factory in (each.inner for each in options(base.key) if type(each) is Factory):
            with frame.only_when(warm_up.condition(frame, is_keyed=True)):
                unknown_calls.call_aside(frame, factory, given(), node)
        frame.limit_if_cut(node, base.key)
        return containers.lookup(base, index)
    if type(base) is Either:
        return forks.for_each_option(frame, base, lambda option: _load(frame, option, index, node))
    if type(base) is Instance or type(base) is Object:
        special_methods.call_in_subclasses(frame, base, ("__getitem__",), node, index)
        if _has_method(frame, base, "__getitem__"):
            item = methods.call_method(
                frame, base, "__getitem__", Arguments([index], [node.index], receiver=node.value), node
            )
            return (
                guessing.in_doubt(item)
                if type(base) is Instance and guessing.loads_data(frame.session, base.cls)
                else item
            )
        if type(base) is Instance and (contents := inherited_containers.contents(frame, base, node)) is not None:
            missing = special_methods.call(frame, base, ("__missing__",), node, index) or NOTHING
            return join(_load(frame, contents, index, node), missing)
        items = iteration.items(frame, base)
        return UNKNOWN if items is None else _of_sequence(frame, sequence("tuple", items), index, node)
    if type(base) is External and _is_indexable(frame, base.name):
        return methods.call_method(frame, Object(base.name), "__getitem__", Arguments([index], [node.index]), node)
    if type(base) is Class and classes.is_enum(base):
        return Instance(base, True)
    if base == External("sys.modules"):
        name = string_of(index)
        return namespaces.imported(frame.session, frame.module, name, 0) if name else UNKNOWN
    if type(base) is Class and arrays_in(index) and (hook := classes.member(frame.session, base, "__class_getitem__")):
        return calls.call(frame, hook.inner if isinstance(hook, Descriptor) else hook, given(base, index), node)
    if type(base) is External or type(base) is Class:
        return Generic(base, tuple(map(plain, index.items)) if type(index) is Seq and index.items else (index,))
    if type(base) is Const or type(base) is Host:
        library_calls.read(frame, index, "index", node, node.index)
        return NOTHING if base == NONE else STR if base.type in ("str", "text") else HOST_OBJECT
    if type(base) is Unknown and not has_hint(base, "host"):
        return origins.entry(UNKNOWN, base) if strings.is_string(index) else origins.element(UNKNOWN, base)
    if base == KERNEL:
        library_calls.read_grid(frame, index, node)
    return base if base == KERNEL or type(base) is Unknown or type(base) is Generic else UNKNOWN


def _paired(frame: Frame, index: Value) -> Value:
    """For the survey. In `x[rows[0], columns]`, an element of unknown rank is taken for a vector, like its partner."""
    if frame.policy.presumes_gpu or type(index) is not Seq or index.kind != "tuple" or index.items is None:
        return index
    if not any(type(each) is Array and arrays.has_dimensions(each.rank) for each in index.items):
        return index
    unsure = [type(each) is Array and each.rank == PROBABLY_SCALAR for each in index.items]
    return sequence(
        "tuple",
        [replace(each, rank=None) if is_unsure else each for each, is_unsure in zip(index.items, unsure, strict=True)],
    )


def _is_indexable(frame: Frame, name: str) -> bool:
    """`cupy.r_[a, b]` is a call, and `numpy.ndarray[Any]` is a type."""
    index = frame.session.index
    return index.member(name, "__getitem__") is not None and not index.array_library(name)


def _has_method(frame: Frame, base: Instance | Object, name: str) -> bool:
    if isinstance(base, Instance):
        return classes.defines(base.cls, name)
    return frame.session.index.member(base.type, name) is not None


def _guess(frame: Frame, base: Unknown, index: Value, node: tree.Subscript) -> Value:
    """Only an array takes a mask, or a tuple with slices in it."""
    parts = [option for part in index_parts(index) for option in options(part)]
    is_single = len(index_parts(index)) == 1 and not any(type(part) is Seq for part in parts)
    for part in sorted(parts, key=lambda each: getattr(each, "place", "") == HOST):
        if type(part) is Array and part.rank in (0, PROBABLY_SCALAR) and part.dtype != "bool" and is_single:
            if part.library == "torch" and part.rank == 0:
                library_calls.read(frame, part, "index", node, node.index)
            return base
        if type(part) is Array and (part.dtype == "bool" or not is_single):
            return guessing.as_array(base, part.library, GUESSED if part.place == "host" else part.place)
    is_mask = any(type(each) is Unknown and each.hint == "mask" for each in options(index)) and not _selects_rows(
        frame, node
    )
    if is_mask or (type(index) is Seq and any(type(part) is SliceValue for part in parts)):
        return guessing.as_array(base, frame.session.libraries_of(frame.module)[0], GUESSED)
    return base


def _selects_rows(frame: Frame, node: tree.Subscript) -> bool:
    """For the survey. `table[table.label == 0]` is how a data frame is filtered."""
    column = node.index.operands[0] if type(node.index) is tree.Compare and not frame.policy.presumes_gpu else None
    is_column = type(column) is tree.Attribute or (
        type(column) is tree.Subscript
        and isinstance(getattr(column.index, "value", None), str)
        and type(column.index) is tree.Literal
    )
    return is_column and tree.dotted(getattr(column, "value", None)) == tree.dotted(node.value) != ""


def _of_sequence(frame: Frame, base: Seq, index: Value, node: tree.Subscript) -> Value:
    if type(index) is SliceValue:
        constants = [bound.value for bound in index.bounds if type(bound) is Const]
        bounds = [each for each in constants if each is None or isinstance(each, int)]
        if base.items is not None and len(bounds) == 3 and bounds[2] != 0:
            return sequence(base.kind, base.items[slice(*bounds)])
        return many(base.kind, element_of(base))
    if (
        type(index) is Const
        and type(index.value) is int
        and base.items
        and -len(base.items) <= index.value < len(base.items)
    ):
        return base.items[index.value]
    library_calls.read(frame, index, "index", node, node.index)
    return known(element_of(base))


def store(frame: Frame, base: Value, index: Value, value: Value, node: tree.Subscript) -> None:
    special_methods.call_in_subclasses(frame, base, ("__setitem__",), node, index, value)
    is_inherited = type(base) is Instance and not classes.defines(base.cls, "__setitem__")
    if is_inherited and type(base) is Instance and (contents := inherited_containers.contents(frame, base, node)):
        base, node = contents, replace(node, value=inherited_containers.field_of(node.value))
    _read_bounds(frame, index, node)
    arguments = Arguments([index, value], [node.index, None], receiver=node.value)

    def store_into(target: Value) -> Value:
        if type(target) is Unknown and origins.is_cut(target):
            frame.limit(node, target.source)
        target = _guess(frame, target, index, node) if type(target) is Unknown else target
        if type(target) is Array and not strings.is_string(index):
            library_calls.call_array_method(frame, target, "__setitem__", arguments, node)
        elif (type(target) is Instance or type(target) is Object) and _has_method(frame, target, "__setitem__"):
            methods.call_method(frame, target, "__setitem__", arguments, node)
        elif type(target) is Seq:
            library_calls.read(frame, index, "index", node, node.index)
        elif type(target) is Mapping:
            special_methods.use_as_key(frame, index, node)
        return UNKNOWN

    if type(base) is Either:
        forks.for_each_option(frame, base, store_into)
    else:
        store_into(base)
    if any(type(option) in (Seq, Mapping) for option in options(base)):
        name = tree.dotted(node.value)
        is_lasting = name in frame.variables.globals or name not in frame.state.locals
        assignment.update(frame, node.value, containers.with_item(base, index, value, is_lasting=is_lasting))
    elif type(base) is Unknown:
        assignment.note_change(frame, node.value, mapping({}, UNKNOWN, stored(value)))
        if type(value) is Array and string_of(index) and tree.dotted(node.value) in frame.state.locals:
            # Only a dictionary takes such an index.
            assignment.narrow(frame, node.value, join(base, mapping({index: value}, STR, UNKNOWN)))
        elif type(value) is Array and string_of(index) and _is_item_of_local(frame, node.value):
            assignment.update(frame, node.value, join(base, mapping({index: value}, STR, UNKNOWN)))


def _is_item_of_local(frame: Frame, node: tree.Expr) -> bool:
    return type(node) is tree.Subscript and tree.dotted(node.value) in frame.state.locals
