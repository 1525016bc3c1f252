"""What one capture has recorded so far."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

from audit.analysis.program.modules import Definition
from audit.analysis.tracing.heap.objects import Buffer, Cell, Function, Holder, Tensor, Value
from audit.analysis.tracing.heap.tests import Path
from audit.analysis.tracing.machine import At, Frame, Loop
from audit.facts import Does


class Load(NamedTuple):
    """The first time that captured code read a cell that is older than the capture."""

    value: Value
    name: str
    at: At


class Store:
    """Captured code's writes to such a cell."""

    def __init__(self, before: Value, name: str, at: At) -> None:
        self.before = self.after = before
        self.name = name
        self.at = at
        self.count = 0
        self.accumulates = False
        self.appends = False
        """It is a new entry, whose key comes from those that the table had."""


class Draw:
    """An origin: one reading of a clock or a host generator."""

    def __init__(self, at: At, api: str, graph: Graph) -> None:
        self.at = at
        self.api = api
        self.graph = graph


class Reading:
    """An origin: arrays that are read on the eager side of a test for capture."""

    def __init__(self, at: At, buffers: tuple[Buffer, ...]) -> None:
        self.at = at
        self.buffers = buffers


class StandIn(NamedTuple):
    """A value that the captured side of a test has, where the eager side computes one from the `sources`."""

    guard: At
    skipped: At
    use: At
    sources: frozenset[Buffer]
    is_constant: bool


class Kept(NamedTuple):
    """A reference to an output, taken after a replay of one of the graphs that write it."""

    time: int
    graphs: tuple[Graph, ...]
    name: str

    def is_overwritten(self) -> bool:
        return any(graph.replayed > self.time for graph in self.graphs)


class Noted(NamedTuple):
    """An effect, before its subjects are numbered."""

    does: Does
    at: At
    subject: Hashable
    other: Hashable
    name: str
    path: Path


class Graph(Holder):
    """Its attributes are not cells: they hold what happened on any path."""

    def __init__(self, born: int, start: At, token: int, stream: Value) -> None:
        super().__init__(born)
        self.start = start
        self.path = start.frame.m.tests.path
        self.token = token
        """The test whether a stream is capturing. It is true in all that is recorded."""
        self.stream = stream
        self.wrapped: At | None = None
        """Where the captured function was handed to a wrapper, if it was."""
        self.owner = ""
        self.maker: Literal["capture", "compiler", "caller"] = "capture"
        self.ended: int | None = None
        self.is_doubted = False
        """Captured code has used a value from a caller that is out of sight, or a call before it was skipped."""
        self.ran: set[Definition] = set()
        """The project's functions that have run under capture."""
        self.enters_package = False
        self.is_partly_hidden = False
        """Code that could not be followed has run under capture. It may fork or join any stream that it can get at."""
        self.exposed: list[Value | None] = []
        """The streams that were current then, or that waited for an unknown event."""
        self.marked: dict[Value, Hashable] = {}
        """The stream that each event was recorded on."""
        self.loads: dict[Cell, Load] = {}
        self.stores: dict[Cell, Store] = {}
        self.results: dict[Cell, Store] = {}
        """The variables that the capture set. They are not in `stores`, since a variable is often just used again."""
        self.frozen: dict[Hashable, At] = {}
        """The origins of host values that recorded work depends on, with their first use."""
        self.operands: dict[Hashable, At] = {}
        """Those of them that are an argument or an index of the work, and do not just choose it."""
        self.sources: dict[Value, set[Cell]] = {}
        """Where each tensor, or member of an enumeration, was read from. Unlike a number, it carries no origins."""
        self.callees: dict[Value, set[Cell]] = {}
        """Likewise for each function or object that was read from a field or an entry, in case it is called."""
        self.methods: dict[Cell, tuple[Function, At]] = {}
        """Where each method that did recorded work could be patched, with its call."""
        self.spread: dict[int, Holder] = {}
        """By the `id` of a call, the older dictionary that it passed with `**`."""
        self.lent: set[Cell] = set()
        """The fields that had a tensor for the capture, and were cleared before a replay."""
        self.keys: dict[Holder, frozenset[Hashable]] = {}
        """Those that each table had, when captured code went through it."""
        self.asked_for: dict[Cell, set[Hashable]] = {}
        """The items that captured code looked for in each list or set."""
        self.made_from: dict[Buffer, list[Buffer]] = {}
        """The buffers that it only reads, by each array that they were made from."""
        self.omitted: dict[tuple[Definition, str], At] = {}
        """The optional parameters that were None, with the call."""
        self.iterated: set[Cell] = set()
        """The lists that captured code went through."""
        self.read: dict[Buffer, At] = {}
        """Buffers that are read before the graph has written them: its inputs and its state."""
        self.presumed: set[int] = set()
        """The `id` of each call of a function from outside. It is only presumed to read what it is given."""
        self.presumed_results: set[int] = set()
        """The tokens of what those calls gave."""
        self.written: dict[Buffer, At] = {}
        self.eager_writes: dict[Buffer, tuple[At, str]] = {}
        """In-place work that only runs when no stream is capturing."""
        self.writes_by_side: dict[tuple[Buffer, bool], set[int]] = {}
        """The `id` of each expression that writes a buffer, on the captured side of a test and on the other."""
        self.filled_from: dict[Buffer, list[Buffer]] = {}
        """What the eager side wrote into each buffer that is younger than the capture."""
        self.stand_ins: dict[Value, StandIn] = {}
        """By the eager side's value, until a replay shows that they differ."""
        self.lengths: dict[Tensor, Value] = {}
        """The slices whose end depends on a test, with that end."""
        self.rewritten: set[Buffer] = set()
        """The watched buffers that anything else has written since the capture."""
        self.asked: At | None = None
        """The latest test for capture."""
        self.refusals: list[Path] = []
        """The paths on which the captured side of a test raises. The other side is then a warm-up."""
        self.guards: dict[Buffer, At] = {}
        """The test that each eager-only buffer was made under."""
        self.held: dict[Cell, frozenset[Buffer]] = {}
        """The recorded buffers that are reached through each cell."""
        self.parameters: dict[tuple[object, str], Cell] = {}
        """Variables of the calls that led to the capture, by function and name, and the cell that each fed."""
        self.cursors: dict[Cell, Frame] = {}
        """The counts that a method passed on to the capture. If that call then moves one on, it is for the next."""
        self.loop_variables: dict[Cell, Loop] = {}
        """Those of the loops around the capture, until a replay shows whether they pick the graph."""
        self.phases: dict[Cell, list[Graph]] = {}
        """The other graphs that, with this one, take each of these values round to where it began."""
        self.missed: set[Cell] = set()
        """The entries that captured code looked for in vain."""
        self.unset: set[Cell] = set()
        """The entries and attributes that it was told are not there."""
        self.only_references: dict[Buffer, tuple[Kept, int] | None] = {}
        """For an output kept after the first replay and used in no other way: the last replay that was read."""
        self.names: dict[Buffer, Kept] = {}
        """Those references that have turned out to be meant to follow their output."""
        self.effects: list[Noted] = []
        self.refilled: set[tuple[Buffer, int]] = set()
        """Since the last replay, each with the `id` of its path. Once is enough to note."""
        self.fed: dict[Buffer, tuple[At, Path]] = {}
        """The recorded buffers that have been given new contents since the last replay, and where."""
        self.lost: dict[Cell, frozenset[Buffer]] = {}
        """The recorded buffers that each changed cell no longer leads to."""
        self.replays = 0
        self.replayed = born
        """When it last was."""
        self.checked: set[Hashable] = set()
