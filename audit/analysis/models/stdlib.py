"""The rest of Python's library that passes values along or calls back. What only reads a value is in the catalogue."""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import (
    aged,
    mapping,
    partial,
    sequence,
    stored,
    widen,
)
from audit.analysis.domain.values import (
    FALSE,
    INT,
    NONE,
    STR,
    UNKNOWN,
    Array,
    Instance,
    Partial,
    Seq,
    SliceValue,
    Value,
    Wrapped,
    const,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import (
    TRANSPARENT,
    AttributeGetter,
    Cached,
    ClassMethod,
    Context,
    Decorator,
    ExitStack,
    GeneratorContext,
    ItemGetter,
    MethodCaller,
    NamedTupleType,
    Property,
    Reference,
    SingleDispatch,
    StaticMethod,
    is_callable,
    wrap,
)
from audit.analysis.engine.calling import calls, construction, library_calls, methods, unknown_calls
from audit.analysis.engine.lookup import attributes
from audit.analysis.engine.syntax import branching, iteration, operators, special_methods, subscripts
from audit.analysis.models import singledispatch
from audit.analysis.state import symbols
from audit.analysis.state.events import BUILT
from audit.analysis.state.flow import unnamed
from audit.analysis.state.frame import Frame
from audit.analysis.state.plugins import Model, WrapperModel
from audit.source import tree


def _bool(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    if not arguments.positional:
        return FALSE
    first = len(frame.summary.events)
    holds = branching.truth(frame, arguments.traced(0), arguments.node(0) or unnamed(node))
    for event in frame.summary.events[first:]:
        event.node = node
    return symbols.as_value(frame, holds)


def _partial(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return partial(arguments.at(0), [aged(each) for each in arguments.positional[1:]], arguments.keywords)


def _decorator(kind: type[Wrapped]) -> Model:
    def decorate(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        first = arguments.at(0)
        return wrap(kind, first) if is_callable(first) else Decorator(kind(NONE))

    return decorate


def _property(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return wrap(Property, arguments.at(0, "fget"), setter=arguments.get(1, "fset"))


def _field(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    factory = arguments.keyword("default_factory")
    return stored(calls.call(frame, factory, given(), node)) if factory else arguments.keyword("default") or UNKNOWN


def _replace(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    value = arguments.at(0)
    if type(value) is not Instance:
        return value
    copied = construction.replaced(value, arguments)
    frame.store(value.cls, BUILT, copied)
    special_methods.call_aside(frame, copied, ("__post_init__",), node)
    return copied


def _closing(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    special_methods.call_aside(frame, arguments.at(0), ("close",), node)
    return wrap(Context, arguments.at(0))


def _comparing(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A sorting key that calls the comparison on its item and on another."""
    return partial(arguments.at(0), [UNKNOWN], {})


def _named_tuple(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    spelled = arguments.at(1)
    text = string_of(spelled)
    names = [const(name) for name in text.replace(",", " ").split()] if text else iteration.items(frame, spelled)
    # As a tuple with names, it keeps its items however many there are.
    fields = tuple(str(string_of(each)) for each in names or ())
    return wrap(NamedTupleType, sequence("tuple", names, fields)) if names else UNKNOWN


def _namespace(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """A dictionary stands for it, since an entry of one can be read as an attribute."""
    entries: dict[Value, Value] = {const(name): stored(widen(each)) for name, each in arguments.keywords.items()}
    return mapping(entries, STR, UNKNOWN)


def _same(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return arguments.at(0)


def _copy(method: str, *given_to_it: Value) -> Model:
    def copy(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
        special_methods.call_aside(frame, arguments.at(0), (method,), node, *given_to_it)
        special_methods.call_aside(frame, arguments.at(0), ("__getstate__", "__reduce__"), node)
        return arguments.at(0)

    return copy


def _round(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    overloaded = special_methods.call(frame, arguments.at(0), ("__round__",), node, *arguments.positional[1:])
    return overloaded or library_calls.apply(
        frame, "builtins.round", frame.session.index.rows["builtins.round"], arguments, node
    )


def _hash(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    special_methods.call_aside(frame, arguments.at(0), ("__hash__",), node)
    return INT


def _abs(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    value = arguments.at(0)
    if (overloaded := special_methods.call(frame, value, ("__abs__",), node)) is not None:
        return overloaded
    return value if type(value) is Array else symbols.derive("abs({})", arguments.positional[:1], widen(value))


def _slice(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    bounds = [plain(each) for each in arguments.positional[:3]]
    return SliceValue(tuple([NONE, *bounds, NONE] if len(bounds) == 1 else [*bounds, NONE, NONE, NONE][:3]))


def _subscript(arguments: Arguments, node: tree.Spanned) -> tree.Subscript:
    return tree.Subscript(node.start, node.end, *(arguments.node(each) or unnamed(node) for each in (0, 1)))


def _get_item(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return subscripts.load(frame, arguments.traced(0), arguments.at(1), _subscript(arguments, node))


def _set_item(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    subscripts.store(frame, arguments.at(0), arguments.at(1), arguments.at(2), _subscript(arguments, node))
    return NONE


def _contains(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return operators.contains(frame, arguments.at(1), arguments.at(0), node, [unnamed(node)] * 2)


def _item_getter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return wrap(ItemGetter, arguments.at(0)) if len(arguments.positional) == 1 else UNKNOWN


def _make_named_tuple(frame: Frame, kind: NamedTupleType, arguments: Arguments, node: tree.Spanned) -> Value:
    if type(kind.inner) is not Seq or not (names := kind.inner.names):
        return origins.cut("value_nesting")
    return sequence("tuple", [stored(arguments.at(position, name)) for position, name in enumerate(names)], names)


def _call_named_method(frame: Frame, caller: MethodCaller, arguments: Arguments, node: tree.Spanned) -> Value:
    if type(caller.inner) is not Partial or string_of(caller.inner.function) is None:
        return unknown_calls.unresolved(frame, caller.inner, "", arguments, node)
    preset = given(*caller.inner.positional, receiver=arguments.node(0))
    preset.keywords = dict(caller.inner.keywords)
    return methods.call_method(frame, arguments.at(0), str(string_of(caller.inner.function)), preset, node)


def _get_named_attribute(frame: Frame, getter: AttributeGetter, arguments: Arguments, node: tree.Spanned) -> Value:
    value = arguments.traced(0)
    for name in str(string_of(getter.inner)).split("."):
        value = attributes.attribute(frame, value, name, node)
    return value


def _method_caller(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    return wrap(MethodCaller, _partial(frame, arguments, node)) if string_of(arguments.at(0)) else UNKNOWN


def _attribute_getter(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    is_plain = string_of(arguments.at(0)) and len(arguments.positional) == 1
    return wrap(AttributeGetter, arguments.at(0)) if is_plain else UNKNOWN


CALLABLES: dict[type[Wrapped], WrapperModel] = {
    ItemGetter: lambda frame, getter, arguments, node: _get_item(frame, given(arguments.at(0), getter.inner), node),
    AttributeGetter: _get_named_attribute,
    MethodCaller: _call_named_method,
    NamedTupleType: _make_named_tuple,
    SingleDispatch: singledispatch.call,
}

MODELS: dict[str, Model] = {
    "bool": _bool,
    "abs": _abs,
    "slice": _slice,
    "input": lambda *_: STR,
    "collections.namedtuple": _named_tuple,
    "types.SimpleNamespace argparse.Namespace": _namespace,
    "operator.getitem": _get_item,
    "operator.setitem": _set_item,
    "operator.contains": _contains,
    "operator.itemgetter": _item_getter,
    "operator.matmul": lambda frame, arguments, node: operators.arithmetic(
        frame, "@", arguments.at(0), arguments.at(1), node
    ),
    "operator.methodcaller": _method_caller,
    "operator.attrgetter": _attribute_getter,
    "functools.partial": _partial,
    "functools.partialmethod": lambda frame, arguments, node: partial(arguments.at(0), [], arguments.keywords),
    "property abc.abstractproperty": _property,
    "functools.cached_property": lambda frame, arguments, node: wrap(Property, wrap(Cached, arguments.at(0))),
    "functools.singledispatch functools.singledispatchmethod": singledispatch.decorate,
    "staticmethod": _decorator(StaticMethod),
    "classmethod": _decorator(ClassMethod),
    "functools.cache functools.lru_cache": _decorator(Cached),
    "contextlib.contextmanager contextlib.asynccontextmanager": _decorator(GeneratorContext),
    "contextlib.suppress": lambda *_: Context(NONE, suppresses=True),
    "functools.cmp_to_key": _comparing,
    "contextlib.closing": _closing,
    "contextlib.nullcontext": lambda frame, arguments, node: wrap(Context, arguments.get(0) or NONE),
    "contextlib.ExitStack": lambda *_: ExitStack(NONE),
    "functools.wraps": lambda *_: TRANSPARENT,
    "functools.update_wrapper weakref.proxy": _same,
    "copy.copy": _copy("__copy__"),
    "copy.deepcopy": _copy("__deepcopy__", UNKNOWN),
    "hash": _hash,
    "round": _round,
    "weakref.ref weakref.WeakMethod": lambda frame, arguments, node: wrap(Reference, aged(arguments.at(0))),
    "dataclasses.field": _field,
    "dataclasses.replace": _replace,
}
