"""The attributes that Python gives to every function, class, module and object."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.lookup import library, registries
from audit.analysis.tracing.evaluator.objects import attributes
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NONE,
    Bound,
    Class,
    Descriptor,
    Device,
    Dict,
    External,
    Function,
    Generator,
    Globals,
    Instance,
    Items,
    Known,
    List,
    Method,
    Slice,
    Tensor,
    Unknown,
    Value,
)
from audit.analysis.tracing.machine import Frame, Machine
from audit.source import tree
from audit.source.spelling import spell

_TYPES = {
    Dict: "builtins.dict", Items: "builtins.tuple", Function: "types.FunctionType", Bound: "types.MethodType",
    Generator: "types.GeneratorType", Slice: "builtins.slice", Device: "torch.device", Globals: "types.ModuleType",
    Method: "types.BuiltinFunctionType",
}  # fmt: skip


def type_of(m: Machine, value: Value) -> Value:
    match value:
        case Instance():
            return value.cls
        case Class():
            return value.metaclass or library.external(m, "builtins.type")
        case Known():
            name = "types.NoneType" if value.value is None else f"builtins.{type(value.value).__name__}"
        case Tensor() if "__class__" in value.cells:
            return value.cells["__class__"]
        case Tensor():
            name = "torch.nn.Parameter" if value.is_parameter else abstract.ARRAY_TYPES[value.array.library]
        case List():
            name = f"builtins.{value.kind}"
        case Descriptor():
            name = f"builtins.{value.kind}"
        case External() if is_dtype(m, value):
            name = f"{value.name.partition('.')[0]}.dtype"
        case Unknown(kind=abstract.Host(type="bool" | "int" | "float" | "str" as word)):
            name = f"builtins.{word}"
        case Unknown():
            return Unknown(m.tests.token(value.token, "type"), source=value.source, detail=value.detail)
        case _:
            name = _TYPES.get(type(value), "types.BuiltinFunctionType")
    return library.external(m, name)


def is_dtype(m: Machine, value: External) -> bool:
    row = m.index.rows.get(value.name)
    return row is not None and row.attribute and row.returns.startswith("dtype_of")


def common(m: Machine, value: Value, name: str) -> Value:
    return type_of(m, value) if name == "__class__" else NONE if name == "__doc__" else ABSENT


def variables(m: Machine, holder: Instance | Function | Tensor) -> Dict:
    """`__dict__`. Writing to it writes to the object."""
    table = Dict(holder.born)
    table.cells, table.owner = holder.cells, holder
    return table


def of_module(frame: Frame, module: Globals, name: str) -> Value:
    if name == "__dict__":
        return library.construct(frame, "_tracing.Variables", module)
    return frame.m.unknown() if name in ("__path__", "__spec__") else common(frame.m, module, name)


def of_class(frame: Frame, cls: Class, name: str) -> Value:
    m = frame.m
    match name:
        case "__name__":
            return Known(cls.name)
        case "__qualname__":
            return Known(cls.definition.node.name if cls.definition else cls.name)
        case "__module__":
            return cls.cells.get(name) or Known(cls.api.rpartition(".")[0] or cls.module.name)
        case "__mro__":
            return Items((*cls.mro, library.external(m, "builtins.object")))
        case "__bases__":
            return Items(cls.bases or (library.external(m, "builtins.object"),))
        case "__dict__":
            return library.construct(frame, "_tracing.ClassVariables", cls)
        case "__subclasses__":
            # The project's files that the trace has not read are missing. The summaries find all of those.
            m.is_doubted |= cls.module.is_project
            return Method(registries.subclasses(m, cls), "copy")
        case "__annotations__":
            annotated = cls.definition.annotated if cls.definition else {}
            texts = {key: Known(spell(each.annotation)) for key, each in annotated.items() if each.annotation}
            return cls.cells.get(name) or m.new_dict(dict(texts))
    return common(m, cls, name)


def of_callable(frame: Frame, base: Value, name: str, node: tree.Spanned) -> Value:
    m = frame.m
    if name == "__call__" and isinstance(base, Function | Bound | Method):
        return base
    match base:
        case Bound() if name in ("__self__", "__func__"):
            return base.receiver if name == "__self__" else base.function
        case Bound() if name != "__class__":
            return attributes.find(frame, base.function, name, node)
        case Descriptor() if name in ("fget", "__func__", "fset"):
            return (base.setter or NONE) if name == "fset" else base.function
        case Descriptor() if name in ("setter", "getter", "deleter"):
            return Method(base, name)
        case Method() if name == "__name__":
            return Known(base.name)
        case Function():
            return _of_function(frame, base, name, node)
    return common(m, base, name)


def _of_function(frame: Frame, function: Function, name: str, node: tree.Spanned) -> Value:
    m, definition = frame.m, function.definition
    match name:
        case "__name__":
            return Known(definition.short_name)
        case "__qualname__":
            return Known(definition.node.name)
        case "__module__":
            return Known(function.module.name)
        case "__dict__":
            return variables(m, function)
        case "__code__":
            return library.construct(frame, "_tracing.Code", function)
        case "__get__":
            return library.external(m, "_tracing.bind", function)
        case "__annotations__" | "__globals__" | "__defaults__" | "__kwdefaults__" | "__closure__":
            # What is written through one of these is lost.
            m.is_doubted |= frame.module.is_project and name != "__annotations__"
            return m.unknown()
    return common(m, function, name)


def own_names(m: Machine, cls: Class) -> list[str]:
    return list(dict.fromkeys([*(cls.definition.bindings if cls.definition else ()), *cls.pending, *cls.cells]))
