"""What running one function on one set of arguments does."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from audit.analysis.domain.conditions import ALWAYS
from audit.analysis.domain.values import UNKNOWN, Function, Value, options
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.facts import Kind, Place, UnresolvedKind
from audit.source import tree

TOO_DEEP = "too deep"
"""Noted with every answer that needed a call past `call_depth`."""
NO_ROOT = -1
COMPILED = -2
"""In place of a root: a compiler records this region, and breaks the graph where it must."""


class CutObject(NamedTuple):
    """Noted with every answer that took an object for what its class declares, because a budget had cut it."""

    cls: ClassDefinition
    budget: str


class CutPatch(NamedTuple):
    """Noted with every answer that a write may change, where a budget has cut its target."""

    setter: Definition | Module
    budget: str


class Region(msgspec.Struct, frozen=True, gc=False):
    """Where a capture began."""

    start: int
    end: int
    root: int = NO_ROOT
    """The index of the configured root whose context this is."""
    when: int = ALWAYS
    """The path on which it began."""
    resumes: bool = False
    """It follows the end of the caller's capture, so the caller is left as it was."""


CLOSED = Region(-1, -1)
"""After the end of a capture, which may be the caller's."""


class Event(msgspec.Struct, gc=False):
    node: tree.Spanned
    may: int
    """When it can happen, in shared atoms."""
    must: int
    """When it happens whatever the inputs, unless they are rejected with an exception."""
    region: Region | None


class SiteEvent(Event):
    kind: Kind
    api: str
    certainty: int
    fix: str
    operand: tree.Expr | None
    described: str


class Call(Event):
    arguments: dict[str, tree.Expr]
    """The expression given for each parameter, where there is one."""
    is_guess: bool
    """Only its name, or a base class's, says that this is the callee."""


class CallEvent(Call):
    callee: FunctionSummary


class LateCallEvent(Call):
    """A call of one of many targets, which is run only when the routes are walked.

    Wrappers of an interface call all its other implementations. Run at once, each would wait on the rest.
    """

    function: Function
    values: tuple[Value, ...]
    default_place: str
    result: Value | None = None
    """What the caller takes it to return, if it uses that."""
    opened: frozenset[str] = frozenset()
    """The parameters whose containers the caller takes it to fill."""


class LateRegionEvent(Event):
    """The same, on the way to a capture region."""

    function: Function
    values: tuple[Value, ...]
    default_place: str


class UnresolvedEvent(Event):
    kind: UnresolvedKind
    package: str


class LimitEvent(Event):
    budget: str


class ReplayEvent(Event):
    """Something that the replay rules look into: a clock, a host generator, a wait between streams, or a guard."""


class StateEvent(Event):
    """A field or a global is set, which some function of this module moves on at each call."""

    name: str
    advances: bool
    """If not, it starts afresh here."""


class BackwardEvent(Event):
    """Gradients are computed."""


class BeginEvent(Event):
    real: bool
    """This is the library's own call, not a helper that makes it."""


class WriteEvent(Event):
    """To a kernel's own state."""

    path: str


BUILT = "<built>"
"""In place of an attribute's name: the value is a new object."""


class Store(msgspec.Struct, frozen=True):
    """A write to an attribute or a global, as a run for stores lists it."""

    holder: Value | Module
    name: str
    """Empty if it is computed."""
    value: Value
    """What it holds afterwards."""
    names: tuple[str, ...] = ()
    """What a computed name may be, if that is known."""

    @property
    def holders(self) -> tuple[Value, ...]:
        """The objects that it may write to."""
        return () if isinstance(self.holder, Module) else options(self.holder)


class FunctionSummary:
    """Compared by identity. Outcomes and their calls form a graph without cycles, but for late calls."""

    __slots__ = (
        "begins",
        "called",
        "closures",
        "definition",
        "effects",
        "events",
        "function",
        "gate_calls",
        "generic",
        "guards",
        "has_region",
        "invocations",
        "is_caller",
        "module",
        "only_queries_capture",
        "outputs",
        "outputs_on_failure",
        "region",
        "result",
        "returns",
        "stores",
        "swallows",
        "touches_capture",
        "yield_gated",
        "yield_region",
    )

    def __init__(self, module: Module, function: str, definition: Definition | None = None) -> None:
        self.module = module
        self.function = function
        self.definition = definition
        self.result: Value = UNKNOWN
        self.returns = ALWAYS
        """When it can return rather than raise."""
        self.events: list[Event] = []
        """A call is listed only if its callee has events."""
        self.is_caller = False
        """It stands for an unknown caller, and is no part of a route."""
        self.generic = False
        """Nothing is known of its arguments but what the function itself says."""
        self.only_queries_capture = False
        """It does nothing that could fail but ask whether a stream is capturing."""
        self.touches_capture = False
        """It begins or ends a capture or calls the gate, at any depth."""
        self.has_region = False
        self.begins = False
        """It has a capture region, or hands something to a function that has one."""
        self.region: Region | None = None
        """The state of capture that it leaves behind."""
        self.yield_region: Region | None = None
        self.yield_gated = False
        self.swallows = False
        """As a context manager, it can catch what its block raises and go on."""
        self.outputs: dict[str, Value] = {}
        """The final values of the parameters that it changed in place."""
        self.outputs_on_failure: dict[str, Value] = {}
        """The same, for a caller that handles what it raises."""
        self.effects: dict[str, Value] = {}
        """What it stored in globals and operator registries."""
        self.stores: list[Store] = []
        self.invocations: list[tuple[Function, tuple[Value, ...]]] = []
        """In a run for stores: its own, and the calls that it makes."""
        self.closures: dict[Definition, Function] = {}
        self.called: list[Definition] = []
        """Other functions of the same module that it calls."""
        self.guards: list[tree.Expr] = []
        self.gate_calls: list[tree.Spanned] = []

    def place(self, span: tree.Spanned | Region) -> Place:
        return self.module.place(span.start, span.end, self.function)
