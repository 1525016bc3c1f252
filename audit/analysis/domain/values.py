"""What the analysis knows about a value. Every value is immutable, so a call's arguments can key its summary."""

from __future__ import annotations

import enum
from typing import Any

import msgspec

from audit.analysis.program.modules import ClassDefinition, Definition

# Where an array lives, from the surest GPU to the surest host.
DEVICE = "device"
UNPLACED = "unknown"
GUESSED = "guessed"
"""Only a method that NumPy also has says that this is an array at all."""
DOUBTFUL = "doubtful"
"""Its name says that it is on the host."""
HOST = "host"
PLACES = (DEVICE, UNPLACED, GUESSED, DOUBTFUL, HOST)

SOME_RANK = -1
"""At least one dimension."""
PROBABLY_SCALAR = -2
"""An element of an array whose rank is unknown."""
ARRAY_TYPES = {"torch": "torch.Tensor", "cupy": "cupy.ndarray", "numpy": "numpy.ndarray"}
HOLE = "\0"
"""The part of a string that is computed at run time."""


class Value(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    pass


class Fields(dict[Any, Value]):
    """A dictionary that is never changed once it is part of a value."""

    __slots__ = ("_equal", "_hash")
    _equal: Fields
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash
        except AttributeError:
            self._hash = hash(tuple(self.items()))
            return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fields) or hash(self) != hash(other):
            return False
        # Objects share their parts, so without a memory of earlier answers a comparison would take exponential time.
        mine, theirs = self._representative(), other._representative()
        # Order counts, as it does for the hash and for the order in which the analysis visits the entries.
        if mine is not theirs and (dict.__eq__(self, other) is not True or list(self) != list(other)):
            return False
        if (mine := self._representative()) is not (theirs := other._representative()):
            mine._equal = theirs
        return True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def _representative(self) -> Fields:
        found = self
        while (other := getattr(found, "_equal", None)) is not None:
            found = other
        # A key of the memo is compared again and again, and its chain would grow each time.
        link = self
        while link is not found:
            link._equal, link = found, link._equal
        return found


NO_FIELDS = Fields()


class Nothing(Value, frozen=True):
    """No value gets here."""


class Origin(enum.IntEnum):
    """Why a value is unknown. Of two, a join keeps the later."""

    NONE = 0
    MISSING_PACKAGE = 1
    """It comes from a package that is not installed."""
    ARGUMENT_PART = 2
    """An attribute of an argument, or something computed from one."""
    ARGUMENT = 3
    """It was handed to a root, to a kernel's entry point or to a `forward`."""
    ARGUMENT_ELEMENT = 4
    """An element of such a value, which is therefore more likely a tensor than not."""
    CUT = 5
    """A budget dropped what was known of it."""


class Unknown(Value, frozen=True):
    truth: bool | None = None
    hint: str = ""
    """What its name or its making suggests: `host`, `device`, `dtype` or `mask`."""
    origin: Origin = Origin.NONE
    source: str = ""
    """The name of the package or of the budget."""


class Const(Value, frozen=True):
    type: str
    """`none`, `bool`, `int`, `float`, `str`, `ellipsis`, or `text` for a string with holes."""
    value: bool | int | float | str | None


class Host(Value, frozen=True):
    """Plain host data."""

    type: str
    """`bool`, `int`, `float`, `str`, or `object` for anything else."""


class Array(Value, frozen=True):
    library: str
    place: str
    dtype: str = ""
    """`bool`, `int`, `float`, or empty."""
    rank: int | None = None
    pinned: bool = False
    reads_in_backward: bool = False
    """Differentiating the way in which it was computed reads a value."""
    cut: str = ""
    """The budget that left only a declaration of it. It may be a scalar, a mask or on the host."""


class Device(Value, frozen=True):
    place: str


class DType(Value, frozen=True):
    kind: str


class SliceValue(Value, frozen=True):
    bounds: tuple[Value, ...]


class Seq(Value, frozen=True):
    kind: str
    """`tuple`, `list`, `set`, `iterator`, or a container of layers: `sequential`, `module-list`."""
    items: tuple[Value, ...] | None
    rest: Value
    """Any item, when `items` is None."""
    names: tuple[str, ...] = ()
    depth: int = 1
    filled: bool = False
    """It has an item, though `items` is None."""


class Mapping(Value, frozen=True):
    entries: Fields
    """By constant key."""
    key: Value
    rest: Value
    """The other keys and their values."""
    depth: int = 1


class Either(Value, frozen=True):
    options: tuple[Value, ...]
    conditions: tuple[int, ...] = ()
    """If present, when each option is possible. They mention only shared atoms."""
    depth: int = 0


class External(Value, frozen=True):
    """A name outside the project."""

    name: str


class Object(Value, frozen=True):
    """An instance of a library's type."""

    type: str
    is_declared: bool = False
    """Only an annotation says so, and it may be of a subclass."""


class Method(Value, frozen=True):
    """A method of a library's or a built-in type."""

    receiver: Value
    name: str
    depth: int = 1


class Package(Value, frozen=True):
    """A module or package of the project."""

    location: str


class Generic(Value, frozen=True):
    """A subscripted type, or a union of types."""

    base: Value
    arguments: tuple[Value, ...]


class Function(Value, frozen=True):
    definition: Definition
    closure: Fields = NO_FIELDS
    depth: int = 0


class Ancestors(tuple[Value, ...]):
    """In resolution order. Each is a Class, an External or Unknown."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        """Each ancestor holds all the later ones, so comparing them in depth would take exponential time."""
        return type(other) is Ancestors and hash(self) == hash(other) and self._line() == other._line()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def _line(self) -> list[object]:
        return [(each.definition, each.closure) if type(each) is Class else each for each in self]


class Class(Value, frozen=True):
    definition: ClassDefinition
    ancestors: Ancestors
    closure: Fields = NO_FIELDS


FRESH = "fresh"
"""Built on this path, so its fields are all known."""
AGED = "aged"
"""Built earlier, so any of its methods may have run since."""
SEALED = "sealed"
"""Aged, while working out what those methods write."""


HOOKS = "<hooks>"
"""The field in which a layer keeps the hooks that are registered with it."""
BACKWARD_HOOKS = "<backward hooks>"
CONTENTS = "<contents>"
"""The field that holds the items of an object whose class derives from a library's container."""
ANY_FIELD = "<any>"
"""The field that holds what was stored under a computed name."""


class Instance(Value, frozen=True):
    cls: Class
    exact: bool
    age: str = AGED
    fields: Fields = NO_FIELDS
    """Set on this path."""
    born: Fields | None = None
    """An aged instance's fields when it was built. None if its constructor's arguments are unknown."""
    depth: int = 1
    is_outline: bool = False
    """`born` holds only the fields in which it differs from an instance that is built from unknown arguments."""
    stands_for_subclasses: bool = False
    """It is being built to learn what any instance holds, so a field that leads back to it is not exact."""


class Member(Value, frozen=True):
    """Of an enumeration."""

    cls: Class
    name: str


class Partial(Value, frozen=True):
    """A callable with leading arguments: a bound method, or a `functools.partial`."""

    function: Value
    positional: tuple[Value, ...]
    keywords: Fields = NO_FIELDS
    depth: int = 1


class Wrapped(Value, frozen=True):
    """A value with a meaning of its own around it. Its kinds are in `wrappers`."""

    inner: Value
    depth: int = 1


class Maybe(Value, frozen=True):
    """A weak update: the field may hold this, or what it held before."""

    inner: Value
    depth: int = 1


class Suspended(Value, frozen=True):
    """A generator that was made outside captured code. Its body runs where it is consumed."""

    element: Value
    function: Function
    values: tuple[Value, ...]
    depth: int = 1


class Super(Value, frozen=True):
    after: ClassDefinition
    receiver: Value


class Symbol(Value, frozen=True):
    """A value whose tests can be compared with each other, such as `self.axis`."""

    owner: str
    """The kernel whose state this is, or empty for the subject of an assumption."""
    path: str
    value: Value
    depth: int = 0


class Verdict(Value, frozen=True):
    """A `CaptureSupport`."""

    supported: bool
    reasons: tuple[str, ...] = ()


class Gated(Value, frozen=True):
    """Kernels that were handed to the gate, or something that holds them along `path`."""

    inner: Value
    path: tuple[str, ...] = ()
    depth: int = 1


NOTHING: Value = Nothing()
UNKNOWN: Value = Unknown()
NAMED_HOST: Value = Unknown(hint="host")
MASK_LIKE: Value = Unknown(hint="mask")
TRUTHY: Value = Unknown(True)
FALSY: Value = Unknown(False)
NONE: Value = Const("none", None)
TRUE = Const("bool", True)
FALSE = Const("bool", False)
ELLIPSIS = Const("ellipsis", "...")
BOOL = Host("bool")
INT = Host("int")
FLOAT = Host("float")
NUMBERS = (INT, FLOAT, BOOL)
"""A tensor often stands for one, whatever an annotation says."""
STR = Host("str")
HOST_OBJECT = Host("object")
SHAPE = Seq("tuple", None, INT)
UNION = External("typing.Union")

_CONST_TYPES = {type(None): "none", bool: "bool", int: "int", float: "float", str: "str"}


def const(value: bool | int | float | str | None) -> Const:
    return Const(_CONST_TYPES[type(value)], value)


def plain(value: Value) -> Value:
    """Without the labels that only `trace` keeps."""
    if type(value) is Symbol:
        return value.value
    return value.inner if type(value) is Gated else value


def options(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is Either else (value,)


def string_of(value: Value | None) -> str | None:
    return value.value if type(value) is Const and value.type == "str" and isinstance(value.value, str) else None


def has_hint(value: Value, hint: str) -> bool:
    """Whether it is unknown but for this hint. The empty one is no hint."""
    return type(value) is Unknown and value.hint == hint and value.truth is None
