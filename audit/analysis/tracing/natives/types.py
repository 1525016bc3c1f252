"""`isinstance` and its kin."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.evaluator.data import comparisons
from audit.analysis.tracing.evaluator.lookup import library
from audit.analysis.tracing.evaluator.objects import attributes, classes, introspection, unknowns
from audit.analysis.tracing.evaluator.syntax import conditions, forking
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    FALSE,
    TRUE,
    Arguments,
    Bound,
    Choice,
    Class,
    External,
    Function,
    Instance,
    Items,
    Known,
    Method,
    Source,
    Tensor,
    Unknown,
    Value,
    origins_of,
)
from audit.analysis.tracing.machine import Frame, Machine, Native
from audit.source import tree

_SEQUENCES = ("builtins.list", "builtins.tuple", "builtins.str", "builtins.range", "torch.Size")
_COLLECTIONS = (*_SEQUENCES, "builtins.dict", "builtins.set", "builtins.view", "builtins.bytes")
_NUMBERS = ("builtins.int", "builtins.float", "builtins.bool")
# The built-in types that each abstract one takes in, by its last name, and the method that makes any class one.
_ABSTRACT: dict[str, tuple[tuple[str, ...], str]] = {
    "Sequence": (_SEQUENCES, ""), "MutableSequence": (("builtins.list",), ""), "List": (("builtins.list",), ""),
    "Tuple": (("builtins.tuple",), ""), "Set": (("builtins.set",), ""), "Dict": (("builtins.dict",), ""),
    "Mapping": (("builtins.dict",), ""), "MutableMapping": (("builtins.dict",), ""),
    "Sized": (_COLLECTIONS, "__len__"), "Collection": (_COLLECTIONS, "__len__"),
    "Container": (_COLLECTIONS, "__contains__"),
    "Iterable": ((*_COLLECTIONS, "builtins.iterator", "types.GeneratorType", "torch.Tensor"), "__iter__"),
    "Iterator": (("builtins.iterator", "types.GeneratorType"), "__next__"),
    "Callable": (("types.FunctionType", "types.MethodType", "builtins.type", "types.BuiltinFunctionType"), "__call__"),
    "Number": (_NUMBERS, ""), "Real": (_NUMBERS, ""), "Integral": (("builtins.int", "builtins.bool"), ""),
}  # fmt: skip
_PARENTS = {"builtins.bool": "builtins.int", "torch.nn.Parameter": "torch.Tensor", "torch.Size": "builtins.tuple"}
_KINDS_OF_TENSOR = {"Float": "float", "Double": "float", "Half": "float", "Long": "int", "Int": "int", "Bool": "bool"}


def _is_subclass(m: Machine, cls: Value, kind: Value) -> bool | None:
    ancestors = cls.mro if type(cls) is Class else (cls,)
    if kind in ancestors:
        return True
    name = kind.name if type(kind) is External else kind.api if type(kind) is Class else ""
    if name == "builtins.object":
        return True
    names = [each.name for each in ancestors if type(each) is External]
    names += [_PARENTS[each] for each in names if each in _PARENTS]
    names += [parent for each in names for parent in m.index.lineage(each)]
    if name in names:
        return True
    word = name.rpartition(".")[2] if name.startswith(("collections.abc.", "typing.", "numbers.")) else ""
    if word == "Hashable":
        return not {"builtins.list", "builtins.dict", "builtins.set"}.intersection(names)
    if word and word not in _ABSTRACT and type(kind) is External:
        return None
    if word in _ABSTRACT:
        builtins, method = _ABSTRACT[word]
        has_method = bool(method) and type(cls) is Class and classes.lookup(m, cls, method) is not None
        return has_method or any(each in builtins for each in names)
    if type(kind) is Unknown:
        # Nothing is an instance of a class that is not installed.
        return False if kind.detail and kind.source is Source.UNSEEN else None
    if any(type(each) is External and each.name == "typing.Protocol" for each in getattr(kind, "bases", ())):
        return None
    is_foreign = any(type(each) is Unknown for each in ancestors) and type(kind) is Class and not kind.module.is_project
    return None if is_foreign or type(cls) is Unknown else False


def is_instance(m: Machine, value: Value, kind: Value) -> Value:
    if type(value) is Choice:
        return forking.mapped(m, value, lambda each: is_instance(m, each, kind))
    if type(kind) is Choice:
        return forking.mapped(m, kind, lambda each: is_instance(m, value, each))
    if type(kind) is Items:
        return comparisons.any_holds(m, [is_instance(m, value, each) for each in kind.known + kind.extra])
    if type(kind) is Known:
        kind = library.external(m, "types.NoneType")
    if type(value) is Unknown:
        value = m.remembered.get(value.token, value)
    answer = _of_unknown(m, value, kind) if type(value) is Unknown else _of_known(m, value, kind)
    if answer is None:
        return conditions.undecided(m, m.token_of("isinstance", value, kind), value)
    return Known(answer, origins_of(value) if type(value) is Known else frozenset())


def _of_known(m: Machine, value: Value, kind: Value) -> bool | None:
    name = kind.name if type(kind) is External else ""
    if (
        type(value) is Tensor
        and name.startswith("torch.")
        and name.endswith("Tensor")
        and value.array.library == "torch"
    ):
        wanted = _KINDS_OF_TENSOR.get(name.rpartition(".")[2].removesuffix("Tensor"))
        if wanted is not None:
            return (value.array.place == abstract.HOST) != (".cuda." in name) and value.array.dtype == wanted
    if type(value) is Items and value.is_shape and name == "torch.Size":
        return True
    if type(value) is External and name in ("builtins.type", "types.ModuleType"):
        is_class = value.name.rpartition(".")[2][:1].isupper() or value.name.rpartition(".")[0] == "builtins"
        return is_class == (name == "builtins.type")
    return _is_subclass(m, introspection.type_of(m, value), kind)


def _of_unknown(m: Machine, value: Unknown, kind: Value) -> bool | None:
    name = kind.name if type(kind) is External else ""
    if type(value.kind) is abstract.DType:
        return name.endswith(".dtype")
    if type(value.kind) is abstract.Host and value.kind.type != "object":
        return _is_subclass(m, introspection.type_of(m, value), kind)
    if name == "builtins.type" and value.detail and value.source is Source.UNSEEN:
        return True
    is_plain = name.startswith(("builtins.", "collections.", "typing.", "numbers."))
    if (not unknowns.may_be_array(value) and not is_plain) or (
        type(kind) is Unknown and kind.detail and not value.detail
    ):
        return False
    return None


def _issubclass(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    m, kinds = frame.m, arguments.at(1)

    def answer(cls: Value) -> Value:
        found = {_is_subclass(m, cls, each) for each in (kinds.known if type(kinds) is Items else (kinds,))}
        return (
            TRUE
            if True in found
            else conditions.undecided(m, m.token_of("issubclass", cls, kinds))
            if None in found
            else FALSE
        )

    return forking.mapped(m, arguments.at(0), answer)


def _callable(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    def answer(value: Value) -> Value:
        if type(value) is Unknown:
            return (
                conditions.undecided(frame.m, frame.m.token_of("callable", value))
                if unknowns.may_be_array(value)
                else FALSE
            )
        if type(value) is Instance:
            return Known(type(value.cls) is External or attributes.special(frame, value, "__call__", node) is not None)
        is_dtype = type(value) is External and introspection.is_dtype(frame.m, value)
        return Known(
            isinstance(value, Function | Bound | Class | Method | External) and not is_dtype and value is not ABSENT
        )

    return forking.mapped(frame.m, arguments.at(0), answer)


def _is(*names: str) -> Native:
    def native(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        kinds = Items(tuple([library.external(frame.m, name) for name in names]))
        return is_instance(frame.m, arguments.positional[-1], kinds)

    return native


NATIVES: dict[str, Native] = {
    "isinstance torch.jit.isinstance": lambda frame, arguments, node: is_instance(
        frame.m, arguments.at(0), arguments.at(1)
    ),
    "issubclass": _issubclass,
    "callable": _callable,
    "inspect.isclass": _is("builtins.type"),
    "inspect.isfunction": _is("types.FunctionType"),
    "inspect.ismethod": _is("types.MethodType"),
    "inspect.ismodule": _is("types.ModuleType"),
    "role:is-tensor": _is("torch.Tensor"),
    "numpy.isscalar": _is("numbers.Number", "builtins.str"),
}
