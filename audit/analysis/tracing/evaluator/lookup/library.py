"""Names from Python's library and from those that the catalogue speaks for: natives, models and rows, in that order."""

from __future__ import annotations

import math
import sys

from audit.analysis.domain import values as abstract
from audit.analysis.library.index import is_standard
from audit.analysis.tracing.evaluator.arrays import abstraction, rows
from audit.analysis.tracing.evaluator.lookup import imports, namespaces
from audit.analysis.tracing.evaluator.objects import calls, classes, unknowns
from audit.analysis.tracing.evaluator.syntax import forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    Arguments,
    Bound,
    Class,
    Dict,
    External,
    Globals,
    Holder,
    Instance,
    Items,
    Known,
    Method,
    Source,
    Unknown,
    Value,
    given,
    is_layer,
    text_of,
)
from audit.analysis.tracing.machine import IMPORT_TIME, Frame, Machine
from audit.catalogue import Row, models
from audit.source import tree

_NAMESPACE = "_tracing.Namespace"
_BASES = "_BASES"
_FALLBACK = "_Unlisted"
_CONSTANTS = {
    "typing.TYPE_CHECKING": False, "sys.maxsize": sys.maxsize, "sys.platform": "linux", "os.name": "posix",
    **{
        f"{module}.{name}": getattr(math, name)
        for module in ("math", "numpy", "torch") for name in ("pi", "e", "inf", "nan")
    },
}  # fmt: skip


def external(m: Machine, name: str, receiver: Value | None = None) -> Value:
    value = m.externals.get(name)
    if value is None:
        value = m.externals[name] = _resolve(m, name)
    return value if receiver is None else Bound(value, receiver)


def _resolve(m: Machine, name: str) -> Value:
    canonical = m.index.canonical(name)
    if canonical in _CONSTANTS:
        return Known(_CONSTANTS[canonical])
    if canonical not in m.natives and (found := modelled(m, name)) is not None:
        return found
    if canonical != name:
        return external(m, canonical)
    return External(name)


def modelled(m: Machine, name: str) -> Value | None:
    for location, path in models.candidates(name):
        module = imports.at(m, location)
        value: Value | None = module
        for part in path:
            value = namespaces.find(m, value, part) if value is module or _is_namespace(value) else None  # type: ignore[arg-type]
        if value is not None:
            return None if _is_namespace(value) else value
        is_class_name = len(path) == 1 and path[0].lstrip("_")[:1].isupper()
        if is_class_name and type(base := _base_of(m, module, path[0])) is Class:
            module.cells[path[0]] = cls = Class(IMPORT_TIME, path[0], module, None)
            classes.set_bases(m, cls, [base])
            cls.api = f"{base.api.rpartition('.')[0]}.{path[0]}"
            return cls
    return None


def _base_of(m: Machine, module: Globals, name: str) -> Value | None:
    """For a class that its model does not spell out."""
    table = namespaces.find(m, module, _BASES)
    listed = (
        [base for base, names in table.cells.items() if name in (text_of(names) or "").split()]
        if type(table) is Dict
        else []
    )
    return namespaces.find(m, module, listed[0] if listed else _FALLBACK)


def _is_namespace(value: Value | None) -> bool:
    return type(value) is Class and any(type(each) is External and each.name == _NAMESPACE for each in value.bases)


def member(frame: Frame, base: External, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    patched = m.remembered.get(base.name)
    if isinstance(patched, Holder) and name in patched.cells:
        return forking.present(patched.cells[name])
    if name in ("__name__", "__qualname__", "__module__"):
        return Known(base.name.rpartition(".")[0 if name == "__module__" else 2] or base.name)
    if name == "__mro__":
        return Items((base, external(m, "builtins.object")))
    if name in ("__wrapped__", "__signature__", "__func__", "__code__", "__dataclass_fields__"):
        return ABSENT
    if name == "is_floating_point" and type(dtype := abstraction.of(m, base)) is abstract.DType:
        return Known(dtype.kind == "float")
    if name == "itemsize" and type(abstraction.of(m, base)) is abstract.DType:
        return Unknown(m.tests.token(base.name, name), abstract.INT)
    value = external(m, f"{base.name}.{name}")
    row = m.index.rows.get(value.name) if type(value) is External else None
    if type(value) is External and row is None and m.index.is_word("holds_settings", base.name):
        return Unknown(m.tests.token(value.name), source=Source.SETTING) if frame.module.is_project else value
    is_data = (
        row is not None and row.attribute and not row.returns.startswith("dtype") and not row.params.startswith("self")
    )
    is_format = is_data and row is not None and row.returns == "host"
    return rows.apply(frame, f"{base.name}.{name}", row, given(), node) if row and is_data and not is_format else value


def attributes_of(m: Machine, base: External) -> Holder:
    """What the program has set on a library's module."""
    holder = m.remembered.setdefault(base.name, Holder(IMPORT_TIME))
    assert isinstance(holder, Holder)
    return holder


def model_member(frame: Frame, model: Value | None, name: str) -> Value | None:
    found = classes.lookup(frame.m, model, name) if type(model) is Class else None
    return found and model and Bound(getattr(found, "function", found), model)


def construct(frame: Frame, name: str, *arguments: Value) -> Value:
    return calls.call(frame, external(frame.m, name), given(*arguments), tree.Name(0, 0, name))


def call(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if (native := m.natives.get(name)) is not None:
        return native(frame, arguments, node)
    if name.startswith("torch.ops.") and not m.index.describes(name):
        return m.natives["torch.ops.*"](frame, arguments.after(Known(name)), node)
    owner, _, method = name.rpartition(".")
    is_unbound = owner.removeprefix("builtins.") in ("dict", "list", "tuple", "str", "set") or m.index.array_library(
        owner
    )
    if is_unbound and arguments.positional:
        receiver = arguments.positional[0]
        return calls.call_method(frame, getattr(receiver, "inner", None) or receiver, method, arguments.rest(), node)
    row = m.index.row(name)
    if row is not None:
        return _apply(frame, name, row, arguments, node)
    if is_standard(name) or models.replaces_source(owner.partition(".")[0]):
        return _of_standard_library(frame, name, arguments, node)
    if m.is_gate(name):
        m.passed_gate = True
    return unknowns.call(
        frame, Unknown(m.tests.token(name), source=Source.UNSEEN, detail=name.partition(".")[0]), arguments, node
    )


def _apply(frame: Frame, name: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if (role := m.natives.get(f"role:{row.role}")) is not None:
        rows.consult(frame, name, row, arguments, node)
        return role(frame, arguments.after(Known(name)), node)
    # Summaries know what the roles that have no native do.
    m.is_doubted |= bool(row.role) and frame.module.is_project
    if row.returns == "unknown":
        _hand_over(frame, arguments)
    is_opaque = row.returns == "unknown" and not m.index.has_word("keeps_callback", name)
    if m.graph is not None and (is_opaque or m.index.is_word("calls_back", name.partition(".")[0])):
        unknowns.call_back(frame, arguments.values(), node)
    return rows.apply(frame, name, row, arguments, node)


def _hand_over(frame: Frame, arguments: Arguments) -> None:
    """A library may call or change what it is given of the project's own."""
    homes = [
        getattr(getattr(each, "function", getattr(each, "cls", each)), "module", each) for each in arguments.values()
    ]
    is_own = any(type(each) is Globals and each.is_project for each in homes)
    frame.m.is_doubted |= is_own and frame.module.is_project


def _of_standard_library(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    word = name.rpartition(".")[2]
    if name.startswith("builtins.") and word.endswith(("Error", "Exception", "Warning", "Iteration")):
        return Instance(m.trail.tick(), External(name))
    _hand_over(frame, arguments)
    unknowns.doubt_if_given_arrays(frame, name, arguments)
    if m.graph is not None:
        unknowns.call_back(frame, arguments.values(), node)
    result = rows.apply(frame, name, Row(), arguments, node)
    if type(result) is not Unknown or result.source is not Source.LIBRARY:
        return result
    holds_more = any(isinstance(each, Holder | Bound) for each in arguments.values())
    return Unknown(result.token, source=Source.UNSEEN if holds_more else Source.SETTING, origins=result.origins)


def new_object(frame: Frame, type_name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    if (adopt := model_member(frame, external(m, type_name), "adopt")) is not None:
        return calls.call(frame, adopt, given(m.unknown(source=Source.LIBRARY)), node)
    instance = Instance(m.trail.tick(), External(type_name))
    instance.cells["<arguments>"] = Items(tuple(arguments.values()))
    return instance


def _types_of(instance: Instance) -> list[str]:
    ancestors = instance.cls.mro if type(instance.cls) is Class else (instance.cls,)
    return [name for each in ancestors if (name := each.name if type(each) is External else getattr(each, "api", ""))]


def of_object(frame: Frame, instance: Instance, name: str, node: tree.Spanned) -> Value:
    """What the catalogue has for an instance of a library's type."""
    m = frame.m
    for type_name in _types_of(instance):
        found = m.index.rows.get(f"{type_name}.{name}") if type(instance.cls) is Class else None
        member = (
            (f"{type_name}.{name}", found)
            if found
            else type(instance.cls) is External and m.index.member(type_name, name)
        )
        # A model has the attributes that an instance really has.
        if member and member[1].attribute and not is_layer(instance):
            return rows.apply(frame, *member, given(instance), node)
        if member and not member[1].attribute:
            return Method(instance, name)
    if type(instance.cls) is not External or name.startswith("__"):
        return ABSENT
    return Unknown(m.tests.token(instance, name), source=Source.LIBRARY)


def call_on_object(frame: Frame, instance: Instance, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    m = frame.m
    for type_name in _types_of(instance):
        if (native := m.natives.get(f"{type_name}.{name}")) is not None:
            return native(frame, arguments.after(instance), node)
        member = m.index.member(type_name, name)
        wildcard = next(filter(None, [m.index.rows.get(f"{each}.*") for each in m.index.lineage(type_name)]), None)
        if member is not None or (wildcard is not None and type(instance.cls) is External):
            api, row = member or (f"{type_name}.{name}", wildcard or Row())
            return _apply(frame, api, row, arguments.after(instance), node)
    if type(instance.cls) is External:
        unknowns.doubt_if_given_arrays(frame, name, arguments)
        return rows.apply(frame, f"{instance.cls.name}.{name}", Row(), arguments, node)
    unread = classes.unread_base(instance.cls) or unknowns.unseen(m)
    return unknowns.call(frame, Unknown(m.tests.fresh(), source=unread.source, detail=unread.detail), arguments, node)
