"""Evaluates the `returns` of a catalogue row."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable

import msgspec

from audit.analysis.domain.arguments import given
from audit.analysis.domain.lattice import join, many, mapping, sequence
from audit.analysis.domain.placement import arrays_in, device_place, dtype_kind, leaves
from audit.analysis.domain.values import (
    BOOL,
    DEVICE,
    DOUBTFUL,
    FALSE,
    FLOAT,
    GUESSED,
    HOST,
    HOST_OBJECT,
    INT,
    NONE,
    PROBABLY_SCALAR,
    SHAPE,
    SOME_RANK,
    STR,
    TRUE,
    UNKNOWN,
    UNPLACED,
    Array,
    Device,
    DType,
    Object,
    Seq,
    SliceValue,
    Unknown,
    Value,
    const,
    has_hint,
    plain,
)
from audit.analysis.library import arrays
from audit.analysis.library.predicates import compile_test, destination
from audit.analysis.library.signatures import LibraryCall

Result = Callable[[LibraryCall], Value]

TRUE_UNDER_CAPTURE = "true_under_capture"
_FIXED: dict[str, Value] = {
    "unknown": UNKNOWN, "none": NONE, "host": HOST_OBJECT, "host_bool": BOOL, "host_int": INT, "host_float": FLOAT,
    "host_str": STR, "shape": SHAPE, "some_device": Device(UNPLACED), "some_slice": SliceValue((UNKNOWN,) * 3),
    TRUE_UNDER_CAPTURE: BOOL,
}  # fmt: skip


class _ArraySpec(msgspec.Struct, frozen=True):
    lib: str = ""
    place: str = ""
    dtype: str = ""
    rank: int | str | None = None
    like: str = ""
    pinned: bool = False
    view: bool = False
    reads_in_backward: bool | None = None
    """Whether its gradient reads on the host. By default that is inherited from the operands."""


@functools.cache
def compile_returns(text: str) -> Result:
    return _compile(ast.parse(f"({text})", mode="eval").body)


@functools.cache
def fixed_result(text: str) -> Value:
    """Of a `returns` that speaks of no argument."""
    return compile_returns(text)(LibraryCall("", given(), "", HOST, 0))


def _compile(node: ast.expr) -> Result:
    match node:
        case ast.Constant(value=int() as number):
            return _always(const(number))
        case ast.Name(id="dtype"):
            return lambda call: DType(_dtype_argument(call) or arrays.kind_of(call.arguments.at(0)))
        case ast.Name(id=name):
            return _always(_FIXED[name]) if name in _FIXED else lambda call: call.values.get(name, UNKNOWN)
        case ast.IfExp():
            return functools.partial(_conditional, compile_test(node.test), _compile(node.body), _compile(node.orelse))
        case ast.Call(func=ast.Name(id="array")):
            fields = {
                str(each.arg): each.value.id if isinstance(each.value, ast.Name) else ast.literal_eval(each.value)
                for each in node.keywords
            }
            return functools.partial(_array, msgspec.convert(fields, _ArraySpec))
        case ast.Call(func=ast.Name(id="many" | "list" | "iterator" as form), args=[inner]):
            element, container = _compile(inner), "tuple" if form == "many" else form
            return lambda call: many(container, element(call))
        case ast.Call(func=ast.Name(id="dict"), args=[inner]):
            entry = _compile(inner)
            return lambda call: mapping({}, STR, entry(call))
        case ast.Call(func=ast.Name(id="tuple")):
            items = [_compile(each) for each in (*node.args, *(keyword.value for keyword in node.keywords))]
            names = tuple(str(keyword.arg) for keyword in node.keywords)
            return lambda call: sequence("tuple", [item(call) for item in items], names)
        case ast.Call(func=ast.Name(id="obj"), args=[ast.Constant(value=str() as name)]):
            return _always(Object(name))
        case ast.Call(func=ast.Name(id="dtype_of"), args=[ast.Constant(value=str() as kind)]):
            return _always(DType(kind))
        case ast.Call(func=ast.Name(id="device_of"), args=[ast.Name(id=name)]):
            return lambda call: Device(device_place(call.value(name), is_device=True) or UNPLACED)
    raise ValueError(f"the catalogue has no result `{ast.unparse(node)}`")


def _always(value: Value) -> Result:
    return lambda call: value


def _conditional(
    test: Callable[[LibraryCall], tuple[int, int]], then: Result, other: Result, call: LibraryCall
) -> Value:
    holds, fails = test(call)
    return then(call) if holds > fails else other(call) if fails > holds else join(then(call), other(call))


def _array(spec: _ArraySpec, call: LibraryCall) -> Value:
    operands = [plain(value) for value in call.arguments.values()]
    found = [array for value in operands for array in arrays_in(value)]
    source = call.value(spec.like) if spec.like else operands[0] if operands else UNKNOWN
    inside = arrays_in(source)
    model = inside[0] if inside else None
    library = spec.lib or call.library or (found[0].library if found else "torch")
    pinned = spec.pinned or call.option("pin_memory") not in (None, FALSE)
    place = _place(spec, call, library, found, operands[0] if operands else NONE)
    if (spec.view or spec.place == "moved") and model is not None:
        pinned = model.pinned and place == HOST
    dtype = _dtype(spec, call, source, model)
    reads = any(each.reads_in_backward for each in found) if spec.reads_in_backward is None else spec.reads_in_backward
    reads = reads and place != HOST and arrays.has_gradient(dtype)
    rank = _rank(spec, call, source, model)
    return Array(library, place, dtype, rank, pinned, reads, arrays.cut_of(found))


def _place(spec: _ArraySpec, call: LibraryCall, library: str, found: list[Array], first: Value) -> str:
    if spec.place in (HOST, DEVICE, UNPLACED):
        return spec.place
    if library == "numpy":
        return HOST
    if library == "cupy":
        return first.place if type(first) is Array and first.place in (GUESSED, DOUBTFUL) else DEVICE
    device = call.option("device")
    if device is not None and (place := device_place(device, is_device=True)):
        return place
    if spec.place == "moved":
        target = call.arguments.get(1, "other") or call.option("dtype")
        if target is not None and (place := destination(target, is_device=False)):
            return place
        if has_hint(call.arguments.get(1, "other") or NONE, "") and type(first) is Array and first.place == HOST:
            return UNPLACED
        found = found[:1]
    elif spec.place == "target":
        if (out := call.option("out")) is not None:
            return device_place(out, is_device=True) or UNPLACED
        return call.default_place if call.arguments.more_keywords is None else UNPLACED
    if not found:
        return DOUBTFUL if has_hint(first, "host") else UNPLACED
    place = arrays.leading(found).place
    if place == HOST and type(first) is not Array and any(type(leaf) is Unknown for leaf in leaves(first)):
        return GUESSED
    return place


def _dtype_argument(call: LibraryCall) -> str | None:
    named = call.option("dtype")
    if named is not None:
        return dtype_kind(named) or ""
    for value in call.arguments.positional:
        if type(value) is not Array and (kind := dtype_kind(plain(value))) is not None:
            return kind
    return None


def _dtype(spec: _ArraySpec, call: LibraryCall, source: Value, model: Array | None) -> str:
    if (named := _dtype_argument(call)) is not None:
        return named
    if spec.place == "moved" and type(other := call.arguments.get(1)) is Array:
        return other.dtype
    if spec.dtype == "same":
        return model.dtype if model else "bool" if has_hint(source, "mask") else arrays.kind_of(source)
    if spec.dtype == "sum":
        return "" if model is None else "int" if model.dtype == "bool" else model.dtype
    if spec.dtype == "promote":
        return arrays.promote(call.arguments.positional[:2])
    return arrays.kind_of(source) if spec.dtype == "data" else spec.dtype


def _rank(spec: _ArraySpec, call: LibraryCall, source: Value, model: Array | None) -> int | None:
    if not isinstance(spec.rank, str):
        return spec.rank
    rank = model.rank if model else None
    match spec.rank:
        case "same":
            return rank
        case "some":
            return SOME_RANK
        case "more":
            return SOME_RANK if rank is None or rank < 0 else rank + 1
        case "fewer":
            return arrays.fewer(rank) if rank is not None and rank > 0 else None
        case "squeeze":
            return PROBABLY_SCALAR if rank in (0, 1) else None
        case "product":
            return arrays.product_rank(call.arguments.at(0), call.arguments.at(1))
        case "data":
            return arrays.rank_of_data(source)
        case "broadcast":
            return arrays.broadcast([plain(value) for value in call.arguments.positional])
        case "reduce":
            return _reduced(call, rank)
    return _rank_of_shape(call.option("sizes", "size", "shape") or (source if spec.like else None))


def _reduced(call: LibraryCall, rank: int | None) -> int | None:
    if call.option("keepdim", "keepdims") == TRUE:
        return rank
    axis = call.option("dim", "axis") or call.signature.defaults.get("dim", NONE)
    if axis == NONE:
        return 0
    count = (len(axis.items) if axis.items else None) if type(axis) is Seq else 1
    return None if rank is None or rank < 0 or count is None else max(rank - count, 0)


def _rank_of_shape(shape: Value | None) -> int | None:
    if type(shape) is Seq and shape.items is not None and len(shape.items) == 1:
        only = plain(shape.items[0])
        shape = only if type(only) is Seq or type(only) is Unknown else shape
    if type(shape) is Seq:
        return SOME_RANK if shape.items is None else len(shape.items)
    return 1 if shape is not None and arrays.kind_of(shape) else SOME_RANK
