"""The state of one trace, and of one call in it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from audit.analysis.domain import values as abstract
from audit.analysis.library.index import LibraryIndex
from audit.analysis.program.modules import Definition, Module
from audit.analysis.program.resolver import Project
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    NO_ORIGINS,
    Arguments,
    Buffer,
    Cell,
    Choice,
    Class,
    Dict,
    Function,
    Globals,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Namespace,
    Origins,
    Scope,
    Source,
    Tensor,
    Unknown,
    Value,
    key_of,
    leaves,
)
from audit.analysis.tracing.heap.tests import Path, Tests
from audit.analysis.tracing.heap.trail import Trail
from audit.facts import Kind, Place
from audit.names import is_installed, names_definition
from audit.settings import Mode, Settings
from audit.source import tree
from audit.source.mentions import IMPORTED, IMPORTED_FROM, STORED

if TYPE_CHECKING:
    from audit.analysis.tracing.graph import Graph

Native = Callable[["Frame", Arguments, tree.Spanned], Value]
IMPORT_TIME = -(1 << 40)
CAPTURE = "capture"
DEVICE = "device"
RESULT = "<result>"
USUAL_GATE = "require_subgraph_graph_capturable"


class OutOfSteps(Exception):
    """The whole trace has used its budget."""


class Detour(Exception):
    """One call has used its budget."""


class Frame:
    __slots__ = (
        "began",
        "caller",
        "depth",
        "forks",
        "function",
        "loop",
        "m",
        "module",
        "name",
        "names",
        "path",
        "scope",
        "sink",
        "site",
        "statement",
        "stepped_over",
        "twin",
    )

    def __init__(self, m: Machine, module: Globals, name: str, caller: Frame | None, site: tree.Spanned | None) -> None:
        self.m = m
        self.module = module
        self.name = name
        self.caller = caller
        self.site = site
        """The caller's expression."""
        self.depth: int = caller.depth + 1 if caller else 0
        self.began = m.trail.clock
        self.function: Function | None = None
        self.scope: Scope | None = None
        self.names: Namespace = module
        """Where a name is bound outside a function: the module, or the class whose body this is."""
        self.loop: Loop | None = None
        self.statement: tree.Evaluate | tree.Assign | tree.Return | None = None
        """The latest of these kinds that has begun."""
        self.stepped_over: tree.Spanned | None = None
        """An exception that this call seemed sure to raise, in a program that works."""
        self.twin: Frame | None = None
        """For a comprehension: the call that it is a part of."""
        self.forks: int = caller.forks if caller else 0
        """How many were open when the project's code last made a call."""
        self.path: Path = m.tests.path
        self.sink: Callable[[Value], None] | None = None
        """For a generator: what takes each item."""

    def loops(self) -> Iterator[Loop]:
        """Those that it is in, innermost first."""
        loop = self.loop
        while loop is not None:
            yield loop
            loop = loop.outer

    def stack(self) -> Iterator[Frame]:
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.caller


class Loop:
    """The target of `break`. Its `turn` is that of `continue`."""

    __slots__ = ("node", "outer", "turn", "turn_began")

    def __init__(self, node: tree.Loop, outer: Loop | None) -> None:
        self.node = node
        self.outer = outer
        self.turn = object()
        self.turn_began = 0

    def sets(self, name: str) -> bool:
        """Whether it gives a variable a new value on each turn."""
        return name in self.node.assigned or (
            self.node.target is not None and name in tree.bound_names(self.node.target)
        )


class At(NamedTuple):
    """An expression, in one call of its function."""

    frame: Frame
    node: tree.Spanned

    def steps(self) -> list[At]:
        """The calls that lead here, outermost first. A line of a library's model is charged to its caller."""
        return [
            each for each in self.calls() if not each.frame.module.is_model and each.frame.module.source is not None
        ]

    def calls(self) -> list[At]:
        """The same, with those in models."""
        found, node = [], self.node
        for frame in self.frame.stack():
            found.append(At(frame, node))
            node = frame.site or node
        return found[::-1]

    def own(self) -> At:
        """The project's last line on the way here."""
        return next((step for step in reversed(self.steps()) if step.frame.module.is_project), self)

    def runs(self, functions: Container[Definition]) -> bool:
        return any(frame.function and frame.function.definition in functions for frame in self.frame.stack())

    def place(self) -> Place:
        source = self.frame.module.source
        assert source is not None
        return source.place(self.node.start, self.node.end, self.frame.name)


class Hazard(NamedTuple):
    kind: Kind
    api: str
    certainty: int
    fix: str
    value: str


class Gap(NamedTuple):
    """Something that the trace could not follow."""

    kind: Literal["unknown", "compiled", "arrayless", "limit", "outside"]
    callee: str
    detail: str = ""


class Event:
    """Something that captured code does."""

    __slots__ = ("at", "graph", "is_failing", "path", "what")

    def __init__(self, at: At, graph: Graph, path: Path, what: Hazard | Gap) -> None:
        self.at = at
        self.graph = graph
        self.path = path
        self.what = what
        self.is_failing = False
        """Its path goes on to raise an exception that nothing catches."""


class Handler:
    """The target of a `raise`: one `except` clause that is in force."""

    __slots__ = ("caught", "frame", "is_tried", "types")

    def __init__(self, frame: Frame, types: tree.Expr | Value | None) -> None:
        self.frame = frame
        self.types = types
        self.caught: Value = ABSENT
        self.is_tried = False
        """Some operation of unknown outcome may already have led to it."""


class Machine:
    def __init__(
        self, project: Project, index: LibraryIndex, settings: Settings, natives: dict[str, Native], mode: Mode
    ) -> None:
        self.project = project
        self.index = index
        self.settings = settings
        self.limits = settings.limits
        self.natives = natives
        self.mode = mode
        self.tests = Tests()
        self.trail = Trail(self.tests, 1)
        self.import_clock = IMPORT_TIME
        self.process = Holder(IMPORT_TIME)
        """Settings of the libraries that an import can change too."""
        self.context = Holder(0)
        """What `with` blocks set: the capture, the current streams, the device of new tensors."""
        self.modules: dict[str, Globals] = {}
        self.externals: dict[str, Value] = {}
        self.remembered: dict[Hashable, Value] = {}
        """What stands for an unknown value once it has been used as a tensor, a stream or an object."""
        self.assumed: dict[str, Value] = {}
        self.handlers: list[Handler] = []
        self.steps = 0
        self.step_limit = self.limits.trace_steps
        self.budget = "trace_steps"
        """The one that `step_limit` comes from."""
        self._held_back = 0
        self.is_shallow = False
        """One function is traced for its own sake, so each call that it makes is a detour."""
        self.is_invented = False
        """The calls are made up, for code whose callers are out of sight."""
        self.repeated: dict[Hashable, list[Value]] = {}
        """What each long call has returned, within one call that was made up."""
        self.skipped: set[tuple[Definition, bool]] = set()
        """The project's functions that were skipped, and whether there was a graph by then."""
        self.abandoned: set[Hashable] = set()
        """The functions that have run out of steps on a detour. They are not tried again."""
        self.leads: set[str] = set()
        """The functions that lead to a capture or a replay. A call of one is no detour."""
        self.detour_limit: int | None = None
        self.launches = 0
        self.events: list[Event] = []
        self.graphs: list[Graph] = []
        self.graph: Graph | None = None
        """The capture that may be open."""
        self.watched: dict[Cell | Buffer, list[Graph]] = {}
        self.escaped: list[Value] = []
        """What code that is out of sight may keep alive."""
        self._decisions: dict[Hashable, set[int]] = {}
        """For each origin, the `id` of each expression where it has been a key, or part of a test, outside capture."""
        self._captured_decisions: set[int] = set()
        self.last_asked: dict[int, Frame] = {}
        """By the `id` of the test of an `if`, the call that last made it outside capture."""
        self.settings_tested: dict[int, tuple[str, str]] = {}
        """For a test of a setting: how to say that it is true, and that it is false."""
        self.spellings: dict[int, tree.Expr] = {}
        """The longest chain of attributes and items that each unknown value was read from. It says most."""
        self.ran: set[Definition] = set()
        self.finished: set[Definition] = set()
        """Those that have run to their end."""
        self.raising: Value = ABSENT
        self.passed_gate = False
        self.libraries: set[str] = set()
        """Those that the program is taken to have, though the environment may not."""
        self.wrappers: list[tuple[Value, At]] = []
        self.instances: list[Instance] = []
        """Of the project's classes that are defined in a file about capture."""
        self.parameters: list[Tensor] = []
        self.gradient_leaves: list[Tensor] = []
        """Those that were told to require a gradient, and are no parameters."""
        self.casts: dict[Instance, dict[tuple[Buffer, ...], Tensor]] = {}
        """For each block of autocast, the converted copy of each weight."""
        self.stored_weights: dict[Tensor, Tensor] = {}
        """The parameter that each tensor has been the storage of."""
        self.likely_inputs: dict[Buffer, set[tuple[Definition, str]]] = {}
        """The sources of static inputs, and the arrays that eager code has passed for these optional parameters."""
        self.unread_fills: dict[Buffer, tuple[At, Path]] = {}
        """Those arrays that have been filled since the last replay, and not read."""
        self.is_driven = True
        self.script = ""
        """The location of the module whose top level is the program."""
        self.hurries = False
        """The entry point is a part of something larger, most of which has nothing to do with its graphs."""
        self.is_doubted = False
        """Code that the trace does not run may have changed something that it has used."""
        self.cuts: set[str] = set()
        """The budgets that have cut the project's own code outside a capture, where it may replay."""
        self.events_before_guess: int | None = None
        """How many there were when an unknown value was first taken for an array."""
        self.is_lost = False
        """A capture was ended that had not begun, so the trace did not start where the program does."""
        self.streams_are_unsure = False
        self.has_tensor_subclasses = False
        self.is_observing = True
        self.oldest_written = 0
        self.active: dict[Definition, list[Frame]] = {}
        self.inert: dict[Hashable, Value] = {}
        """The results of calls that changed nothing, by their function and its unknown parameters."""
        self.registered: set[tuple[str, str]] = set()
        self.verdicts: dict[Hashable, object] = {}

    def check_budget(self) -> None:
        self.steps, self.tests.work = self.steps + self.tests.work, 0
        if self.detour_limit is not None and self.steps > self.detour_limit:
            # One operation can be charged far more than the detour had.
            self.steps = self.detour_limit
            raise Detour
        if self.steps > self.step_limit:
            raise OutOfSteps

    def shorten_to_invented(self, shares: int = 1) -> None:
        """The calls from here on are made up."""
        self.hurries = self.is_invented = True
        if (limit := self.steps + self.limits.trace_invented * shares) < self.step_limit:
            self.budget, self.step_limit = "trace_invented", limit

    def hold_back(self, steps: int) -> None:
        """Until `release`, when a graph or a wrapper shows that the trace is of use."""
        self._held_back, self.step_limit = steps, self.step_limit - steps

    def release(self) -> None:
        self._held_back, self.step_limit = 0, self.step_limit + self._held_back

    def is_about_capture(self, path: str) -> bool:
        return not is_installed(path) and self.project.is_about_capture(path)

    def is_gate(self, name: str) -> bool:
        gate = self.settings.gate
        return name.endswith(USUAL_GATE) or (gate is not None and names_definition(gate, name))

    def is_written_elsewhere(self, source: Module, name: str) -> bool:
        is_variable = any(type(each) not in (tree.Import, tree.Define) for each in source.bindings.get(name, ()))
        return is_variable and (
            (not self.script and name in source.writers)
            or any(path != source.path for path, _ in self.project.mentioning(STORED + name))
        )

    def has_unread_importers(self) -> bool:
        """Whether a file that was not run could change a module that was."""
        own = [each for each in self.modules.values() if each.is_project and each.source is not None]
        read = {each.source.path for each in own if each.source}
        names = [each.name.rpartition(".")[2] for each in own if each.location != self.script]
        keys = [kind + name for name in names for kind in (IMPORTED, IMPORTED_FROM)]
        return any(path not in read for key in keys for path, _ in self.project.mentioning(key))

    def defaults(self) -> dict[str, Value]:
        """Keyword arguments whose default the program has changed, such as `validate_args`."""
        return {key[1]: each for key, each in self.process.cells.items() if type(key) is tuple}

    def refresh(self) -> None:
        """After the path has changed."""
        held = self.context.cells.get(CAPTURE)
        found = leaves(self.tests.resolve(held, self.tests.path)) if held is not None else ()
        self.graph = next((graph for graph in reversed(self.graphs) if graph in found), None) if found else None
        # A capture that has ended under a test is taken to have begun under one like it.
        if self.graph is not None and len(found) > 1 and self.graph.ended is not None:
            self.graph = None

    def decide_by(self, origins: Origins, node: tree.Spanned) -> None:
        if self.graph is not None:
            self._captured_decisions.add(id(node))
            return
        for origin in origins:
            self._decisions.setdefault(origin, set()).add(id(node))

    def may_pick_graph(self, origins: Origins) -> bool:
        """What captured code decides picks no graph, though a warm-up runs that code outside capture too."""
        return any(self._decisions.get(each, set()) - self._captured_decisions for each in origins)

    def is_recording(self) -> bool:
        """Not so on the side of a test for capture that only runs eagerly."""
        return self.graph is not None and self.tests.path.get(self.graph.token) is not False

    def resolve(self, value: Value) -> Value:
        return self.tests.resolve(value, self.tests.path) if type(value) is Choice or type(value) is Unknown else value

    def note(self, frame: Frame, node: tree.Spanned, what: Hazard | Gap) -> None:
        if self.graph is not None:
            self.events.append(Event(At(frame, node), self.graph, self.tests.path, what))

    def unknown(
        self, kind: abstract.Value = abstract.UNKNOWN, source: Source = Source.DATA, origins: Origins = NO_ORIGINS
    ) -> Unknown:
        return Unknown(self.tests.fresh(), kind, source, origins)

    def new_list(self, known: list[Value], extra: tuple[Value, ...] = (), kind: str = "list") -> List:
        return List(self.trail.tick(), Items(tuple(known), extra), kind)

    def new_dict(self, entries: dict[str, Value] | None = None) -> Dict:
        table = Dict(self.trail.tick())
        for name, value in entries.items() if entries else ():
            table.cells[name], table.keys[name] = value, Known(name)
        return table

    def token_of(self, *recipe: Hashable | Value) -> int:
        return self.tests.token(*[key_of(each) if isinstance(each, Value) else each for each in recipe])


def class_name(value: Instance) -> str:
    return value.cls.name if type(value.cls) is Class else value.cls.name.rpartition(".")[2]
