"""What a traced program's variables hold. Unlike a summary's values, these have identity."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from audit.analysis.domain import values as abstract
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.source import tree

Origins = frozenset[Hashable]
"""The cells, draws and parameters that a host value was computed from."""
NO_ORIGINS: Origins = frozenset()


class Value:
    __slots__ = ()


class Known(Value):
    """None, a number, a string, or other immutable host data."""

    __slots__ = ("origins", "value")

    def __init__(self, value: Any, origins: Origins = NO_ORIGINS) -> None:
        self.value = value
        self.origins = origins


class Source(enum.Enum):
    """Why a value is unknown."""

    DATA = enum.auto()
    """Host data that was computed from something unknown, such as a size."""
    SETTING = enum.auto()
    """Host data from a file, the environment or the command line."""
    LIBRARY = enum.auto()
    """What a catalogued call returns, where its row does not say."""
    OUTSIDE = enum.auto()
    """What a caller that is out of sight passes, or has stored."""
    UNSEEN = enum.auto()
    """The result of code that could not be read."""
    COMPILED = enum.auto()
    CUT = enum.auto()


HOST_SOURCES = (Source.DATA, Source.SETTING)
SETTING_SOURCES = (Source.SETTING, Source.CUT, Source.UNSEEN)
"""A call that can't be followed on the way to a capture is nearly always reading settings."""


class Unknown(Value):
    """Two with the same token are the same value."""

    __slots__ = ("detail", "kind", "origins", "source", "token")

    def __init__(
        self,
        token: int,
        kind: abstract.Value = abstract.UNKNOWN,
        source: Source = Source.DATA,
        origins: Origins = NO_ORIGINS,
        detail: str = "",
    ) -> None:
        self.token = token
        self.kind = kind
        self.source = source
        self.origins = origins
        self.detail = detail
        """The package that is missing, or the budget that cut it."""


class Choice(Value):
    """One of two values, by the outcome of the test that `token` stands for."""

    __slots__ = ("no", "size", "token", "yes")
    size: int

    def __init__(self, token: int, yes: Value, no: Value) -> None:
        self.token = token
        self.yes = yes
        self.no = no
        self.size = getattr(yes, "size", 1) + getattr(no, "size", 1)


class Absent(Value):
    """What a cell that is not set holds."""

    __slots__ = ()


class Items(Value):
    """A tuple, or the contents of a list or set."""

    __slots__ = ("extra", "is_shape", "known", "names")

    def __init__(
        self, known: tuple[Value, ...], extra: tuple[Value, ...] = (), names: tuple[str, ...] = (), shape: bool = False
    ) -> None:
        self.known = known
        self.extra = extra
        """Each of these may follow, any number of times."""
        self.names = names
        self.is_shape = shape


class Slice(Value):
    __slots__ = ("bounds",)

    def __init__(self, bounds: tuple[Value, ...]) -> None:
        self.bounds = bounds


class External(Value):
    """A name of the standard library, or of a library that the catalogue speaks for."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Device(Value):
    __slots__ = ("place",)

    def __init__(self, place: str) -> None:
        self.place = place
        """One of the domain's places, or `meta`."""


class Bound(Value):
    __slots__ = ("function", "receiver")

    def __init__(self, function: Value, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver


class Method(Value):
    """Of a built-in or a library's type."""

    __slots__ = ("name", "receiver")

    def __init__(self, receiver: Value, name: str) -> None:
        self.receiver = receiver
        self.name = name


class Super(Value):
    __slots__ = ("after", "receiver")

    def __init__(self, after: Class, receiver: Value) -> None:
        self.after = after
        self.receiver = receiver


class Holder(Value):
    """Anything that can change. All that can is in `cells`, and is written through the trail."""

    __slots__ = ("born", "cells")

    def __init__(self, born: int) -> None:
        self.born = born
        """Negative for what an import made."""
        self.cells: dict[Any, Value] = {}


Cell = tuple[Holder, Any]


class Scope(Holder):
    """The variables of one call."""

    __slots__ = ("parent",)

    def __init__(self, born: int, parent: Scope | None) -> None:
        self.born = born
        self.cells = {}
        self.parent = parent


class Namespace(Holder):
    """Each name is evaluated when it is first needed, so an import reads only the files that the program uses."""

    __slots__ = ("done", "pending")

    def __init__(self, born: int, pending: dict[str, list[tree.Stmt]]) -> None:
        super().__init__(born)
        self.pending = pending
        self.done: dict[int, tree.Stmt] = {}
        """The statements that have run, by `id`. One can bind several names."""


class Globals(Namespace):
    """A module, or a package."""

    __slots__ = ("is_model", "is_project", "location", "missing", "name", "source")

    def __init__(self, born: int, name: str, location: str, source: Module | None) -> None:
        super().__init__(born, {})
        self.name = name
        self.location = location
        self.source = source
        """None for a folder with no `__init__.py`."""
        self.is_project = False
        self.is_model = False
        self.missing: set[Hashable] = set()
        """Names that have been looked for in its star imports. These can be circular."""


class Class(Namespace):
    __slots__ = ("api", "bases", "definition", "metaclass", "module", "mro", "name", "scope")

    def __init__(self, born: int, name: str, module: Globals, definition: ClassDefinition | None) -> None:
        super().__init__(born, {})
        self.name = name
        self.module = module
        self.definition = definition
        self.scope: Scope | None = None
        self.bases: tuple[Value, ...] = ()
        self.mro: tuple[Value, ...] = (self,)
        self.metaclass: Class | None = None
        self.api = ""
        """The library's type that it models. The catalogue has the members that it leaves out."""


class Function(Holder):
    __slots__ = ("defaults", "definition", "module", "owner", "scope")

    def __init__(self, born: int, definition: Definition, module: Globals, scope: Scope | None) -> None:
        super().__init__(born)
        self.definition = definition
        self.module = module
        self.scope = scope
        self.defaults: dict[str, Value] = {}
        self.owner: Class | None = None
        """The class whose body defines it, for `super()`."""


class Descriptor(Value):
    """A `property`, `staticmethod` or `classmethod`."""

    __slots__ = ("function", "kind", "setter")

    def __init__(self, kind: str, function: Value, setter: Value | None = None) -> None:
        self.kind = kind
        self.function = function
        self.setter = setter


class Instance(Holder):
    __slots__ = ("cls", "inner", "is_open")

    def __init__(self, born: int, cls: Class | External, inner: Value | None = None) -> None:
        self.born = born
        self.cells = {}
        self.cls = cls
        self.inner = inner
        """The dictionary, list, tuple or string that it is, if its class extends one."""
        self.is_open = False
        """Code that is out of sight may have set any attribute."""


CONTENTS = "<contents>"


class List(Holder):
    """Also a set, and an iterator."""

    __slots__ = ("kind",)

    def __init__(self, born: int, contents: Items, kind: str = "list") -> None:
        self.born = born
        self.cells = {CONTENTS: contents}
        self.kind = kind


class Symbolic(NamedTuple):
    """The key that an unknown value is stored under."""

    token: int


OTHER_KEYS = Symbolic(0)
"""Under this key, a dictionary holds the value of any key that is not listed."""


class Dict(Holder):
    __slots__ = ("home", "is_registry", "keys", "owner")

    def __init__(self, born: int) -> None:
        self.born = born
        self.cells = {}
        self.keys: dict[Hashable, Value] = {}
        self.home: Globals | None = None
        """The module whose import made it."""
        self.is_registry = False
        """Importing other modules is likely to add to it."""
        self.owner: Holder | None = None
        """The object whose `__dict__` it is. The two share their cells."""


class Generator(Holder):
    """Its body runs where it is consumed."""

    __slots__ = ("run",)

    def __init__(self, born: int, run: Callable[[Any, tree.Spanned, Callable[[Value], None]], None]) -> None:
        super().__init__(born)
        self.run = run
        """Takes the consumer's frame and expression, and what to do with each item."""


class Buffer(Holder):
    """An allocation. Views of a tensor share it."""

    __slots__ = (
        "api",
        "backward",
        "converted",
        "differentiable",
        "is_copy",
        "is_partitioned",
        "made",
        "parents",
        "writer",
    )

    def __init__(self, born: int, api: str, made: Any, parents: tuple[Buffer, ...] = ()) -> None:
        self.born = born
        self.cells = {}
        self.api = api
        self.made = made
        """The frame and expression that allocated it."""
        self.parents = parents
        """What it was computed from."""
        self.differentiable = parents
        """Those of them that a gradient goes on to."""
        self.backward: tuple[Value, ...] = ()
        """What a backward pass calls on its way through here."""
        self.converted = False
        """It is a copy of its parent, by a call that returns the parent itself where it can."""
        self.is_copy = False
        """It has the same values as its parent."""
        self.is_partitioned = False
        """A part of it that does not start at its beginning is used, so graphs may each write their own."""
        self.writer: Any = None
        """The graph that last wrote it."""

    def near_sources(self) -> list[Buffer]:
        """What it was computed from, in one step or two."""
        return list(dict.fromkeys(each for parent in self.parents for each in (parent, *parent.parents)))


class Tensor(Holder):
    """An array of any library. Its `data` cell, if set, is the tensor that has replaced its storage."""

    __slots__ = (
        "array",
        "buffers",
        "dtype",
        "extent",
        "is_detached",
        "is_parameter",
        "is_permuted",
        "kept",
        "offset",
        "origins",
        "shape",
    )

    def __init__(self, born: int, array: abstract.Array, buffers: tuple[Buffer, ...], extent: int) -> None:
        self.born = born
        self.cells = {}
        self.array = array
        self.buffers = buffers
        """One, or several where paths have met."""
        self.extent = extent
        """A token. Tensors that have the same one have the same shape."""
        self.offset: tuple[Hashable, ...] = ()
        """Where it starts in its buffer: the key of each step away from the beginning."""
        self.shape: tuple[Value, ...] | None = None
        self.dtype = ""
        """The dotted name, if it is known."""
        self.origins = NO_ORIGINS
        self.is_parameter = False
        self.is_detached = False
        self.is_permuted = False
        """It is known not to be contiguous, since its axes were reordered."""
        self.kept: Any = None
        """For a reference to a graph's output that was taken after a replay: which one."""

    def alias(self, born: int) -> Tensor:
        other = Tensor(born, self.array, self.buffers, self.extent)
        other.shape, other.dtype, other.origins, other.kept = self.shape, self.dtype, self.origins, self.kept
        other.is_detached, other.offset = self.is_detached, self.offset
        return other


class Arguments:
    __slots__ = ("keywords", "more", "more_keywords", "positional")

    def __init__(
        self,
        positional: list[Value],
        keywords: dict[str, Value] | None = None,
        more: Value | None = None,
        more_keywords: Value | None = None,
    ) -> None:
        self.positional = positional
        self.keywords = keywords or {}
        self.more = more
        """Any of an unknown number of further positional arguments."""
        self.more_keywords = more_keywords

    def get(self, position: int, name: str = "") -> Value | None:
        return self.positional[position] if position < len(self.positional) else self.keywords.get(name, self.more)

    def at(self, position: int, name: str = "") -> Value:
        return self.get(position, name) or NONE

    def after(self, first: Value) -> Arguments:
        return Arguments([first, *self.positional], self.keywords, self.more, self.more_keywords)

    def rest(self) -> Arguments:
        return Arguments(self.positional[1:], self.keywords, self.more, self.more_keywords)

    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), *filter(None, (self.more, self.more_keywords))]


def given(*values: Value) -> Arguments:
    return Arguments(list(values))


ABSENT: Value = Absent()
NONE = Known(None)
TRUE = Known(True)
FALSE = Known(False)
EMPTY = Items(())


def is_none(value: Value | None) -> bool:
    return type(value) is Known and value.value is None


def is_layer(value: Value) -> bool:
    return type(value) is Instance and any(
        getattr(each, "api", "") == "torch.nn.Module" for each in getattr(value.cls, "mro", ())
    )


def text_of(value: Value | None) -> str | None:
    if type(value) is Instance:
        value = value.inner
    return value.value if type(value) is Known and type(value.value) is str else None


def integer_of(value: Value | None) -> int | None:
    return value.value if type(value) is Known and type(value.value) is int else None


def leaves(value: Value) -> list[Value]:
    return [*leaves(value.yes), *leaves(value.no)] if type(value) is Choice else [value]


def origins_of(value: Value) -> Origins:
    if type(value) is Known or type(value) is Unknown or type(value) is Tensor:
        return value.origins
    if type(value) is Choice:
        return origins_of(value.yes) | origins_of(value.no)
    parts = value.known if type(value) is Items else value.bounds if type(value) is Slice else ()
    return NO_ORIGINS.union(*map(origins_of, parts))


def with_origins(value: Value, origins: Origins) -> Value:
    """Host data, as also computed from these."""
    if not origins:
        return value
    if type(value) is Known:
        return Known(value.value, value.origins | origins)
    if type(value) is Unknown:
        return Unknown(value.token, value.kind, value.source, value.origins | origins, value.detail)
    if type(value) is Choice:
        return Choice(value.token, with_origins(value.yes, origins), with_origins(value.no, origins))
    if type(value) is Items and not value.is_shape:
        known, extra = ([with_origins(each, origins) for each in part] for part in (value.known, value.extra))
        return Items(tuple(known), tuple(extra), value.names)
    if type(value) is Slice:
        return Slice(tuple([with_origins(each, origins) for each in value.bounds]))
    return value


def key_of(value: Value) -> Hashable:
    """Equal values have equal keys."""
    if type(value) is Known:
        key: Hashable = value.value
        return key
    if type(value) is Unknown:
        return Symbolic(value.token)
    if type(value) is Items:
        return (*map(key_of, value.known), *((OTHER_KEYS, *map(key_of, value.extra)) if value.extra else ()))
    if type(value) is External:
        return External, value.name
    if type(value) is Instance and type(value.inner) in (Known, Items):
        return key_of(value.inner or NONE)
    if type(value) is Device:
        return Device, value.place
    if type(value) is Choice:
        return Symbolic(value.token), key_of(value.yes), key_of(value.no)
    if type(value) is Bound:
        return Bound, key_of(value.function), key_of(value.receiver)
    return (Slice, *map(key_of, value.bounds)) if type(value) is Slice else value


def is_exact(key: Hashable) -> bool:
    """Whether a key that differs from this one stands for another value."""
    return type(key) is not Symbolic and (type(key) is not tuple or all(map(is_exact, key)))
