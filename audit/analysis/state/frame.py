"""The state of the analysis inside one function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.lattice import choose, join_all, outdated, surely
from audit.analysis.domain.values import Origin, Unknown, Value, options, plain
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.events import (
    CLOSED,
    NO_ROOT,
    BeginEvent,
    FunctionSummary,
    LimitEvent,
    Region,
    ReplayEvent,
    SiteEvent,
    Store,
    UnresolvedEvent,
)
from audit.analysis.state.flow import Counts, Exits, Scope, State, Variables
from audit.analysis.state.policy import Purpose
from audit.facts import Certainty, Kind, UnresolvedKind
from audit.source import tree

if TYPE_CHECKING:
    from audit.analysis.state.session import Session


_OUTERMOST = Scope()


class Frame:
    """What is being run and how, the state at the present point, and the summary that is being built."""

    def __init__(
        self,
        session: Session,
        module: Module,
        name: str,
        definition: Definition | None = None,
        purpose: Purpose = Purpose.VALUE,
    ) -> None:
        self.session = session
        self.logic = session.logic
        self.policy = session.policies[purpose]
        self.module: Module = module
        self.definition = definition
        self.body: list[tree.Stmt] = []
        self.class_body: ClassDefinition | None = None
        self.defining = ""
        """The global or class attribute being evaluated, which can't be looked up in terms of itself."""
        self.value_depth = 0
        """For a value: how many calls away from it this one is."""
        self.symbolic = self.policy.tracks_premises and definition is None
        """Text is worth keeping: this may be computing a kernel's reasons."""
        self.coarse = False
        """Conditions grew too large, so every test of a kernel's state is just an unknown test."""
        self.edges: dict[Definition, bool] = {}
        """Configured callees, and whether each has stood in for an unresolved call yet."""

        self.state = State({}, {}, ALWAYS, None)
        self.scope = _OUTERMOST
        self.discarded: tree.Spanned | None = None
        """The expression whose value the present statement drops."""
        self.regions: list[Region] = []
        """Those that it has begun."""
        self.loop_heads: dict[int, dict[str, Value]] = {}
        """For an inner loop, by its first mark: what changed at its head when the outer loop last came to it."""
        self.exits = Exits()
        self.variables = Variables()
        self.counts = Counts()
        self.summary = FunctionSummary(module, name, definition)

    @property
    def wants_sites(self) -> bool:
        if self.scope.for_value:
            return False
        if self.policy.seeks_regions:
            return self.state.region is not None and self.state.region is not CLOSED
        return self.policy.lists_sites

    @property
    def is_below_a_value(self) -> bool:
        """It is called by a constructor, or by other code that is run only for a value."""
        return self.policy.passes_details and self.value_depth > 0

    def scoped(self, **changes: object) -> Restore:
        """Change the scope, until the result is called or its `with` block ends."""
        restore = Restore(self)
        self.scope = replace(self.scope, **changes)
        return restore

    def only_when(self, condition: int) -> Restore:
        """Events happen only under `condition`, though control goes on as before."""
        return self.scoped(condition=self.logic.both(self.scope.condition, condition))

    def at_most(self, certainty: int) -> Restore:
        return self.scoped(ceiling=min(self.scope.ceiling, certainty))

    def fresh(self) -> int:
        """An atom for a test of unknown outcome."""
        self.counts.local_tests += 1
        return self.logic.local(self.counts.local_tests)

    def forget_local_tests(self, entry: int) -> None:
        """Keep only what the path has learnt about shared atoms since `entry`."""
        logic = self.logic
        surely = logic.must(logic.any_of((self.state.path, self.exits.raised, logic.negate(entry))))
        self.state.path = logic.all_of((entry, logic.may(self.state.path), logic.either(surely, self.fresh())))
        self.exits.raised = logic.both(logic.may(self.exits.raised), self.fresh())

    def save(self) -> State:
        """It shares its variables with the frame: the caller goes on to restore another state."""
        state = self.state
        return State(state.locals, state.narrowed, state.path, state.region)

    def restore(self, state: State) -> None:
        self.state = State(state.locals, state.narrowed, state.path, state.region)

    def merge(self, states: Sequence[State]) -> State:
        """Join paths. The first live state's variables are reused."""
        live = [state for state in states if state.path]
        if len(live) <= 1:
            return live[0] if live else replace(self.state, path=NEVER)
        first, logic = live[0], self.logic
        variables, path, region = first.locals, first.path, self._region_on(first.path, first.region)
        differing: dict[str, None] = {}
        for state in live[1:]:
            for name, value in state.locals.items():
                if variables.get(name) is not value:
                    differing[name] = None
            path = logic.either(path, state.path)
            if region is CLOSED or (region is None and state.region is not CLOSED):
                region = self._region_on(state.path, state.region)
        for name in differing:
            variables[name] = self.choose([(state.locals[name], state.path) for state in live if name in state.locals])
        return State(variables, self._narrowed_in_all(live), path, region)

    def _narrowed_in_all(self, states: Sequence[State]) -> dict[str, Value]:
        kept = {}
        for name, value in states[0].narrowed.items():
            if all(state.narrowed.get(name) is value for state in states):
                kept[name] = value
            elif all(name in state.narrowed for state in states):
                kept[name] = self.choose([(state.narrowed[name], state.path) for state in states])
        return kept

    def choose(self, alternatives: Sequence[tuple[Value, int]]) -> Value:
        if self.coarse:
            return join_all([value for value, _ in alternatives])
        return choose(self.logic, alternatives)

    def require(self, condition: int) -> None:
        """Go on where `condition` holds. Elsewhere an exception is raised."""
        if condition != ALWAYS:
            self.exits.raised = self.logic.either(self.exits.raised, self.logic.without(self.state.path, condition))
            self.state.path = self.logic.both(self.state.path, condition)

    def _region_on(self, path: int, region: Region | None) -> Region | None:
        return region if region is None or self.logic.both(path, region.when) else None

    def begin_capture(self, node: tree.Spanned, *, real: bool, root: int = NO_ROOT) -> None:
        if self.state.path:
            self._forget_capturing()
            self.state.region = Region(node.start, node.end, root, self.state.path, resumes=self.state.region is CLOSED)
            self.regions.append(self.state.region)
            self.summary.begins = self.summary.has_region = self.summary.touches_capture = True
            self.summary.events.append(BeginEvent(node, *self.when(), real))

    def end_capture(self) -> None:
        self.summary.touches_capture = True
        self._forget_capturing()
        self.state.region = CLOSED if self.state.region is None or self.state.region is CLOSED else None

    def _forget_capturing(self) -> None:
        self.state.path = self.logic.forget_capturing(self.state.path)
        self.state.locals = {name: outdated(self.logic, value) for name, value in self.state.locals.items()}
        self.state.narrowed = {name: outdated(self.logic, value) for name, value in self.state.narrowed.items()}

    def when(self) -> tuple[int, int, Region | None]:
        """The fields that every event has, after its node."""
        logic = self.logic
        may = logic.may(self.state.path)
        must = (
            logic.both(may, logic.must(logic.either(self.state.path, self.exits.raised)))
            if self.policy.tracks_premises
            else NEVER
        )
        return logic.both(may, self.scope.condition), must, self._region_on(self.state.path, self.state.region)

    def site(
        self, node: tree.Spanned, kind: Kind, api: str, certainty: int, fix: str, operand: tree.Expr | None, value: str
    ) -> None:
        if self.state.path:
            # Capture is over by then anyway, whatever the message reads.
            certainty = Certainty.POSSIBLE if self.scope.failing else min(certainty, self.scope.ceiling)
            self.summary.events.append(SiteEvent(node, *self.when(), kind, api, certainty, fix, operand, value))

    def unresolved(self, node: tree.Spanned, kind: UnresolvedKind = "unknown", package: str = "") -> None:
        if self.records_gaps:
            self.summary.events.append(UnresolvedEvent(node, *self.when(), kind, package))

    def store(self, holder: Value | Module, name: str, value: Value, names: tuple[str, ...] = ()) -> None:
        if self.policy.lists_stores and self.state.path:
            self.summary.stores.append(Store(holder, name, plain(surely(value)), names))

    def limit(self, node: tree.Spanned, budget: str) -> None:
        """The code here uses a value that a budget cut."""
        if self.records_gaps:
            self.summary.events.append(LimitEvent(node, *self.when(), budget))

    def limit_if_cut(self, node: tree.Spanned, value: Value) -> None:
        for each in options(value):
            if type(each) is Unknown and each.origin is Origin.CUT:
                self.limit(node, each.source)

    def note_for_replay(self, node: tree.Spanned) -> None:
        if self.records_gaps:
            self.summary.events.append(ReplayEvent(node, *self.when()))

    @property
    def records_gaps(self) -> bool:
        is_live = bool(self.state.path) and not self.scope.failing
        return self.policy.follows_unknown_calls and is_live and self.wants_sites


class Restore:
    """Gives a frame its present scope back."""

    __slots__ = ("_frame", "_scope")

    def __init__(self, frame: Frame) -> None:
        self._frame, self._scope = frame, frame.scope

    def __call__(self, *_: object) -> None:
        self._frame.scope = self._scope

    def __enter__(self) -> None:
        pass

    __exit__ = __call__
