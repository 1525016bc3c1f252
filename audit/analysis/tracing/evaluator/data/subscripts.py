"""Reads, writes and deletes `value[index]`."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.library import arrays
from audit.analysis.tracing.evaluator.arrays import abstraction, shapes, subclasses, tensors
from audit.analysis.tracing.evaluator.data import dictionaries, iteration, scalars
from audit.analysis.tracing.evaluator.lookup import library, registries
from audit.analysis.tracing.evaluator.objects import attributes, calls, classes, unknowns
from audit.analysis.tracing.evaluator.syntax import exceptions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    NONE,
    Bound,
    Choice,
    Class,
    Dict,
    External,
    Function,
    Instance,
    Items,
    Known,
    List,
    Slice,
    Tensor,
    Unknown,
    Value,
    given,
    integer_of,
    is_layer,
    is_none,
    key_of,
    leaves,
    origins_of,
    with_origins,
)
from audit.analysis.tracing.machine import At, Frame
from audit.analysis.tracing.recording import host, sides, work
from audit.source import tree


def load(frame: Frame, base: Value, index: Value, node: tree.Spanned) -> Value:
    m = frame.m
    if type(base) is Choice:
        base = tensors.as_operand(frame, forking.usable(base), node)
    match base:
        case Tensor():
            return subclasses.operate(frame, "getitem", base, index, node) or _of_tensor(frame, base, index, node)
        case Dict():
            return _of_dictionary(frame, base, index, node, None)
        case Items():
            return _of_items(frame, base, index, node)
        case List():
            found = _of_items(frame, iteration.contents(frame, base, node), index, node)
            if (integer_of(index) or 0) < 0 and type(found) is not Tensor:
                found = host.counted(m, base, found)
            return (
                iteration.new_collection(m, found, "list") if type(index) is Slice and type(found) is Items else found
            )
        case Instance():
            if (method := attributes.special(frame, base, "__getitem__", node)) is not None:
                return calls.call(frame, method, given(index), node)
            if type(base.inner) is Dict:
                return _of_dictionary(
                    frame, base.inner, index, node, attributes.special(frame, base, "__missing__", node)
                )
            if base.inner is not None:
                return load(frame, base.inner, index, node)
            return library.call_on_object(frame, base, "__getitem__", given(index), node)
        case Choice():
            return forking.split(m, base, lambda each: load(frame, each, index, node))
        case Known():
            return scalars.fold(
                frame, "getitem", lambda whole, part: whole[part], (base, _as_index(frame, index, node)), node
            )
        case Unknown():
            if _is_indexed_like_an_array(frame, base, index):
                return _of_tensor(frame, unknowns.as_tensor(m, base), index, node)
            exceptions.might_fail(m, "KeyError")
            return unknowns.derive(m, base, "item", _as_index(frame, index, node))
        case Class() if base.metaclass and (method := classes.lookup(m, base.metaclass, "__getitem__")):
            return calls.call(frame, method, given(base, index), node)
        case Class() if (method := classes.lookup(m, base, "__class_getitem__")) and m.graph is not None:
            return calls.call(frame, getattr(method, "function", method), given(base, index), node)
        case External() if m.index.member(base.name, "__getitem__") and not m.index.array_library(base.name):
            return library.call_on_object(frame, Instance(m.trail.tick(), base), "__getitem__", given(index), node)
    return base


def _is_indexed_like_an_array(frame: Frame, base: Unknown, index: Value) -> bool:
    is_fancy = type(index) is Items and any(type(each) is Slice or type(each) is Tensor for each in index.known)
    is_known = type(frame.m.remembered.get(base.token)) is Tensor
    return unknowns.may_be_array(base) and (is_known or is_fancy or (type(index) is Tensor and index.array.rank != 0))


def _as_index(frame: Frame, index: Value, node: tree.Spanned) -> Value:
    """Python needs a number here."""
    if type(index) is Slice:
        return Slice(tuple([_as_index(frame, each, node) for each in index.bounds]))
    if type(index) is Choice and any(type(each) is Tensor for each in leaves(index)):
        return forking.split(frame.m, index, lambda each: _as_index(frame, each, node))
    if type(index) is Instance and type(index.inner) is Known:
        return index.inner
    return tensors.read(frame, index, "index", node) if type(index) is Tensor else index


def _of_dictionary(frame: Frame, table: Dict, key: Value, node: tree.Spanned, hook: Value | None) -> Value:
    m, found = frame.m, dictionaries.lookup(frame, table, key, node)
    if found is ABSENT and hook is None:
        # The program works, so something has put the key there.
        registries.fill_table(m, table, key)
        if table.home is not None and key_of(key) not in table.cells:
            registries.fill_from_classes(m, key)
        found = dictionaries.lookup(frame, table, key, node)
    if ABSENT not in leaves(found):
        return found

    def missing() -> Value:
        if hook is None:
            return exceptions.fail(m, "KeyError")
        return dictionaries.in_place_of(frame, table, key, calls.call(frame, hook, given(key), node), node)

    if found is not ABSENT and hook is None and not exceptions.is_caught(m, "KeyError"):
        return forking.present(found)
    return forking.split(m, found, lambda each: missing() if each is ABSENT else each)


def _of_items(frame: Frame, items: Items, index: Value, node: tree.Spanned) -> Value:
    m, index = frame.m, _as_index(frame, index, node)
    if type(index) is Choice:
        return forking.mapped(m, index, lambda each: _of_items(frame, items, each, node))
    origins, position = origins_of(index), getattr(index, "value", None)
    if origins and m.graph is not None and any(map(_chooses_work, items.known[:1] + items.extra)):
        work.freeze(m.graph, At(frame, node), origins)
    if type(index) is Slice:
        return _slice(frame, items, index)
    if type(position) not in (int, bool):
        found = iteration.any_item(m, items.known + items.extra)
    elif not items.extra and not -len(items.known) <= int(position or 0) < len(items.known):
        return exceptions.fail(m, "IndexError")
    else:
        found = m.resolve(iteration.item_at(m, items, int(position or 0)))
    if origins and m.graph is not None and type(found) is Tensor:
        work.freeze(m.graph, At(frame, node), origins)
    return with_origins(found, origins)


def _chooses_work(item: Value) -> bool:
    return type(item) in (Tensor, Function, Bound, External) or is_layer(item)


def _slice(frame: Frame, items: Items, index: Slice) -> Items:
    m = frame.m
    start, stop, step = (integer_of(each) for each in index.bounds)
    if all(is_none(each) or integer_of(each) is not None for each in index.bounds) and step != 0:
        if not items.extra or (stop is not None and 0 <= stop <= len(items.known) and (start or 0) >= 0):
            return Items(items.known[start:stop:step], (), (), items.is_shape)
        if step is None and stop is None and 0 <= (start or 0) <= len(items.known):
            return Items(items.known[start:], items.extra, (), items.is_shape)
        if items.is_shape and step is None and (span := _span(start, stop)) is not None:
            return Items(tuple([iteration.item_at(m, items, each) for each in span]), (), (), True)
    others = [
        unknowns.derive(m, each, index, kind=each.kind) if type(each) is Unknown else each
        for each in items.known + items.extra
    ]
    return Items((), tuple(others), (), items.is_shape)


def _span(start: int | None, stop: int | None) -> range | None:
    """The positions of a slice that is counted from one end."""
    if stop is not None and ((start or 0) >= 0) == (stop >= 0):
        return range(start or 0, stop)
    return range(start, 0) if stop is None and start is not None and start < 0 else None


def _prepare_index(frame: Frame, index: Value, node: tree.Spanned) -> Value:
    if type(index) is Items:
        return Items(tuple([_prepare_index(frame, each, node) for each in index.known]), index.extra)
    return _as_index(frame, index, node) if type(index) is Slice else tensors.as_operand(frame, index, node)


def _note_part(tensor: Tensor, index: Value) -> None:
    parts = index.known if type(index) is Items else (index,)
    if not all(
        is_none(each.bounds[0]) if type(each) is Slice else getattr(each, "value", 0) in (None, ...) for each in parts
    ):
        tensor.buffers[0].is_partitioned = True


def _of_tensor(frame: Frame, tensor: Tensor, index: Value, node: tree.Spanned) -> Value:
    m, tensor = frame.m, tensors.storage_of(frame, tensor, node)
    index = _prepare_index(frame, index, node)
    _note_part(tensor, index)
    tensors.check(frame, tensor, "__getitem__", given(index), node)
    described = abstraction.of(m, index)
    array = arrays.indexed(
        tensor.array, next((each for each in abstract.options(described) if each != abstract.NONE), described)
    )
    gathers = [each for each in abstraction.tensors_in(m, [index]) if each.array.rank != 0]
    is_view = not gathers and not any(type(each) is List for each in getattr(index, "known", (index,)))
    shape = shapes.indexed(m, tensor, index)
    part = tensors.result_of(frame, "__getitem__", array, [tensor, index], node, shape=shape, is_view=is_view)
    if m.graph is not None and m.graph.asked is not None:
        sides.notice_slice(At(frame, node), index, part)
    return tensors.shift(part, _starts(index)) if is_view else part


def _starts(index: Value) -> list[Value]:
    parts = index.known + index.extra if type(index) is Items else (index,)
    starts = [each.bounds[0] if type(each) is Slice else each for each in parts]
    return [Known(0) if getattr(each, "value", 0) in (None, ...) else each for each in starts]


def row_of(frame: Frame, tensor: Tensor, position: Value, node: tree.Spanned) -> Value:
    shape = tensor.shape and tensor.shape[1:]
    array = arrays.element(tensor.array)
    row = tensors.result_of(frame, "row", array, [tensor, position], node, shape=shape, is_view=True)
    return tensors.shift(row, [position])


def store(frame: Frame, base: Value, index: Value, value: Value, node: tree.Spanned) -> None:
    m = frame.m
    if type(base) is Choice:
        base = tensors.as_operand(frame, forking.usable(base), node)
    if type(base) is Unknown and (
        _is_indexed_like_an_array(frame, base, index) or (type(index) is Slice and type(value) is Tensor)
    ):
        base = unknowns.as_tensor(m, base)
    match base:
        case Tensor():
            index, value = _prepare_index(frame, index, node), tensors.as_operand(frame, value, node)
            _note_part(base, index)
            tensors.check(frame, base, "__setitem__", given(index, value), node)
            tensors.write_into(frame, "__setitem__", base, [index, value], node, keeps_contents=False)
        case Dict():
            dictionaries.store(frame, base, index, value, node)
        case List():
            _store_in_list(frame, base, _as_index(frame, index, node), value, node)
        case Instance() if (method := attributes.special(frame, base, "__setitem__", node)) is not None:
            calls.call(frame, method, given(index, value), node)
        case Instance() if base.inner is not None:
            store(frame, base.inner, index, value, node)
        case Choice():
            forking.split(m, base, lambda each: store(frame, each, index, value, node) or NONE)  # type: ignore[func-returns-value]
        case _:
            m.escaped.append(value)


def _store_in_list(frame: Frame, sequence: List, index: Value, value: Value, node: tree.Spanned) -> None:
    with host.unobserved(frame.m):
        items = iteration.contents(frame, sequence, node)
    known = list(items.known)
    try:
        if items.extra and not 0 <= (integer_of(index) or 0) < len(known):
            raise scalars.NotConstant
        if value is ABSENT:
            del known[scalars.to_python(index)]
        else:
            known[scalars.to_python(index)] = (
                iteration.collect(frame, value, node).known if type(index) is Slice else value
            )  # type: ignore[call-overload,unused-ignore]
        changed = Items(tuple(known), items.extra)
    except (scalars.NotConstant, IndexError, TypeError, ValueError):
        if value is ABSENT or type(index) is Slice:
            added = () if value is ABSENT else (each := iteration.collect(frame, value, node)).known + each.extra
            changed = Items((), items.known + items.extra + added)
        else:
            either = [frame.m.trail.choose(frame.m.tests.fresh(), value, each) for each in items.known]
            changed = Items(tuple(either), (*items.extra, value) if items.extra else ())
    host.write(frame, sequence, CONTENTS, changed, node)


def delete(frame: Frame, base: Value, index: Value, node: tree.Spanned) -> None:
    if type(base) is Instance and (method := attributes.special(frame, base, "__delitem__", node)) is not None:
        calls.call(frame, method, given(index), node)
    elif type(target := getattr(base, "inner", None) or base) is Dict or type(target) is List:
        store(frame, target, index, ABSENT, node)
