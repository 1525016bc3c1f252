"""Reads devices, dtypes and arrays out of values."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain.lattice import keep
from audit.analysis.domain.values import (
    DEVICE,
    DOUBTFUL,
    GUESSED,
    HOLE,
    HOST,
    NONE,
    PLACES,
    UNPLACED,
    Array,
    Const,
    Device,
    DType,
    Either,
    External,
    Host,
    Mapping,
    Seq,
    Unknown,
    Value,
    options,
    plain,
)
from audit.catalogue import load
from audit.facts import Certainty

DEVICE_TYPES = {DEVICE: "cuda", HOST: "cpu"}
_SCALAR_RESULTS = {"host_bool": "bool", "host_int": "int", "host_float": "float"}
_DTYPE_PREFIXES = {"bool": "bool", "?": "bool", "int": "int", "uint": "int", "float": "float", "complex": "float"}
_DESCRIPTIONS = {
    DEVICE: "device array",
    UNPLACED: "tensor whose device is unknown",
    GUESSED: "used like an array",
    DOUBTFUL: "tensor named like host data",
}


def leaves(value: Value) -> list[Value]:
    """The options of a value and of everything in it, without the containers."""
    value = plain(value)
    if type(value) is Either:
        parts = value.options
    elif type(value) is Seq:
        parts = (value.rest,) if value.items is None else value.items
    elif type(value) is Mapping:
        parts = (*value.entries.values(), value.rest)
    else:
        return [value]
    return [leaf for part in parts for leaf in leaves(part)]


def is_gpu_array(value: Value) -> bool:
    return type(value) is Array and value.place in (DEVICE, UNPLACED)


def is_surely_gpu_array(value: Value) -> bool:
    return all(map(is_gpu_array, options(value)))


def arrays_in(value: Value) -> list[Array]:
    if type(value) is Array:
        return [value]
    return [leaf for leaf in leaves(value) if type(leaf) is Array] if hasattr(value, "depth") else []


def doubted(value: Value) -> Value:
    """One particular item of a collection that holds arrays among other things."""
    if type(value) is not Either or all(type(each) is Array or each == NONE for each in value.options):
        return value
    return keep(
        value, lambda each: replace(each, place=DOUBTFUL) if type(each) is Array and each.place != HOST else each
    )


def surest(places: list[str]) -> str:
    return min(places, key=PLACES.index)


def on_gpu(array: Array, guess: int) -> int:
    """The certainty that an array is on the GPU, or 0."""
    if array.place == DEVICE:
        return Certainty.CERTAIN
    if array.place == UNPLACED:
        return Certainty.LIKELY
    return 0 if array.place == HOST else guess if array.place == GUESSED else Certainty.POSSIBLE


def describe(array: Array) -> str:
    return _DESCRIPTIONS.get(array.place, "host data")


def device_place(value: Value, *, is_device: bool) -> str | None:
    """The place that an argument names. `is_device` says that it can't be something else, such as a dtype."""
    places = {place for option in options(plain(value)) if (place := _device_place(option, is_device))}
    return None if not places else places.pop() if len(places) == 1 else UNPLACED


def _device_place(value: Value, is_device: bool) -> str | None:
    if type(value) is Device or type(value) is Array:
        return UNPLACED if value.place == GUESSED else value.place
    if type(value) is Const and isinstance(text := value.value, str):
        if text.startswith(HOLE):
            return UNPLACED
        return DEVICE if "cuda" in text else HOST if text.startswith(("cpu", "meta", "torch.")) else UNPLACED
    if type(value) is Const or type(value) is Host:
        return DEVICE if value.type == "int" else None if value.type in ("none", "bool") else UNPLACED
    if type(value) is Unknown and value.hint in ("device", "host"):
        return UNPLACED if value.hint == "device" else DOUBTFUL
    return UNPLACED if is_device else None


def dtype_kind(value: Value) -> str | None:
    """`bool`, `int`, `float`, empty for some dtype, or None for what is not known to be one."""
    if type(value) is DType:
        return value.kind
    if type(value) is External:
        row = load().rows.get(value.name)
        return "bool" if value.name == "builtins.bool" else _SCALAR_RESULTS.get(row.returns) if row else None
    if type(value) is Const and isinstance(value.value, str):
        return _DTYPE_PREFIXES.get(value.value.rstrip("0123456789_"))
    if type(value) is Either:
        kinds = {dtype_kind(option) for option in value.options}
        return kinds.pop() if len(kinds) == 1 else ""
    return "" if type(value) is Unknown and value.hint == "dtype" else None
