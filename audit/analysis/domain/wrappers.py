"""The values that decorators, context managers and configured names make out of other values."""

from __future__ import annotations

from typing import TypeVar

from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.lattice import bounded, deepest
from audit.analysis.domain.values import (
    NONE,
    NOTHING,
    Class,
    Function,
    Instance,
    Partial,
    Value,
    Wrapped,
    options,
    plain,
)


class Descriptor(Wrapped, frozen=True):
    """Decides how a class's attribute is bound."""


class Property(Descriptor, frozen=True):
    setter: Value | None = None


class StaticMethod(Descriptor, frozen=True):
    pass


class ClassMethod(Descriptor, frozen=True):
    pass


class PropertyAccessor(Wrapped, frozen=True):
    """The decorator `setter`, `getter` or `deleter` of the property inside."""

    name: str = ""


class Transparent(Wrapped, frozen=True):
    """A decorator that changes nothing that matters here."""


class Decorator(Wrapped, frozen=True):
    """Wraps what it is given as its inner value is wrapped: `lru_cache(maxsize=1)`."""


class GraphCompiler(Wrapped, frozen=True):
    """A decorator that compiles its function in a mode that records graphs."""


class Cached(Wrapped, frozen=True):
    """A function whose body runs only the first time."""


class DeviceKernel(Wrapped, frozen=True):
    """Its body runs on the GPU. Calling it is a launch."""


class Reference(Wrapped, frozen=True):
    """Calling it gives the inner value."""


class Factory(Wrapped, frozen=True):
    """Among the keys of a dictionary: the function that makes an entry which is missing."""


class Hooked(Wrapped, frozen=True):
    """A library's layer that also calls hooks."""

    hooks: Value = NOTHING


class Composite(Wrapped, frozen=True):
    """A library's layer that was built from layers or functions of the project, and calls them."""

    parts: Value = NOTHING


class Transformed(Wrapped, frozen=True):
    """A library's distribution or composition, which calls transforms of the project."""

    transforms: Value = NOTHING


class Differentiable(Wrapped, frozen=True):
    """The `apply` of a custom gradient, around its class."""


class ContainerMethod(Wrapped, frozen=True):
    """A method that a class inherits from the library's container inside."""

    name: str = ""


class WithinContext(Wrapped, frozen=True):
    """A function that a context manager decorates."""

    manager: Value = NOTHING


class SingleDispatch(Wrapped, frozen=True):
    pass


class ItemGetter(Wrapped, frozen=True):
    """Around the index."""


class AttributeGetter(Wrapped, frozen=True):
    """Around the dotted name."""


class MethodCaller(Wrapped, frozen=True):
    """Around the method's name, as a partial call with its arguments."""


class NamedTupleType(Wrapped, frozen=True):
    """Around the tuple of its field names."""


class OperatorRegistration(Wrapped, frozen=True):
    """A decorator that ties its function to the operator whose name is inside."""


class GeneratorContext(Wrapped, frozen=True):
    """A function under `contextlib.contextmanager`."""


class Context(Wrapped, frozen=True):
    """A context manager that binds the inner value."""

    suppresses: bool = False
    default_place: str = ""
    """Where it makes tensors go when nothing says."""


class ExitStack(Wrapped, frozen=True):
    pass


class CaptureContext(Wrapped, frozen=True):
    """A context manager whose block is captured."""

    root: int = -1
    """The index of the configured root that says so."""
    real: bool = False
    """It is the library's own, and no helper around that."""


class CaptureOpener(CaptureContext, frozen=True):
    """What a root names as its `context`. Calling it gives a capture context too."""


class Configured(Wrapped, frozen=True):
    """Named by a mode."""

    trusted: int = ALWAYS
    """The condition that such a mode is in force."""


class ConfiguredGuard(Configured, frozen=True):
    """Answers true while capturing."""


class ConfiguredExit(Configured, frozen=True):
    """A function, decorator or context manager whose body runs outside capture."""


class Eager(Configured, frozen=True):
    """A function that an exit decorates."""


TRANSPARENT = Transparent(NONE)
KERNEL = DeviceKernel(NONE)
CAPTURE = CaptureContext(NONE, real=True)

W = TypeVar("W", bound=Wrapped)


def wrap(kind: type[W], inner: Value, **details: object) -> W:
    inner = bounded(inner)
    parts = {name: bounded(each) for name, each in details.items() if isinstance(each, Value)}
    return kind(inner, deepest([inner, *parts.values()]) + 1, **(details | parts))


def is_callable(value: Value) -> bool:
    return any(isinstance(option, Function | Partial | Class | Wrapped | Instance) for option in options(plain(value)))


def is_function(value: Value) -> bool:
    """A callable that is neither a class nor an instance."""
    return isinstance(value, Function | Partial | Wrapped)
