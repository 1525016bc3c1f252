"""What differs between the paths through a function, and what holds for a stretch of its text."""

from __future__ import annotations

import msgspec

from audit.analysis.domain.conditions import ALWAYS, NEVER
from audit.analysis.domain.values import HOST, NOTHING, Value
from audit.analysis.state.events import Region
from audit.facts import Certainty
from audit.source import tree


class State(msgspec.Struct, gc=False):
    """What is known on one path. States are joined where paths meet."""

    locals: dict[str, Value]
    narrowed: dict[str, Value]
    """What a test or a store has shown about an attribute or a global, by its dotted name."""
    path: int
    """The condition under which control is here."""
    region: Region | None

    def copy(self) -> State:
        return State(self.locals.copy(), self.narrowed.copy(), self.path, self.region)

    def under(self, path: int) -> State:
        return State(self.locals.copy(), self.narrowed.copy(), path, self.region)


class Scope(msgspec.Struct, frozen=True, gc=False):
    """What a construct sets for the code inside it, on every path."""

    condition: int = ALWAYS
    """Added to the condition of events only: a warm-up branch, or a block that leaves capture."""
    ceiling: int = Certainty.CERTAIN
    """No site is surer than this."""
    default_place: str = ""
    """Where a tensor goes when nothing says, if the code in sight has set that."""
    observers: Value = NOTHING
    """What a `with` block has set to be called as operators run: a mode, or hooks on saved tensors."""
    polymorphic: bool = False
    """The call being made is one of several that the same expression may mean."""
    is_for_both: bool = False
    """One of them is for the host, and one for a GPU."""
    outlining: bool = False
    """There are enough such calls that each is given its arrays in outline."""
    megamorphic: bool = False
    """It is one of too many to run each on its own arguments."""
    guessing: bool = False
    """The receiver's class is a guess."""
    for_value: bool = False
    """The code has been run for its sites already."""
    failing: bool = False
    """Inside the message of an exception that leaves the function."""
    handled: bool = False
    """Inside a `try` that has handlers."""

    @property
    def may_default_to_gpu(self) -> bool:
        return self.default_place not in ("", HOST)


class Exits(msgspec.Struct, gc=False):
    """The paths that have left the straight line, and wait to be joined."""

    raised: int = NEVER
    thrown: list[Value] = []
    returned: list[tuple[Value, State]] = []
    yielded: list[Value] = []
    suspended: list[State] = []
    """At each `yield`."""
    failed: list[State] = []
    """At each `raise`."""
    breaks: list[State] = []
    continues: list[State] = []


class Variables(msgspec.Struct, gc=False):
    """What has happened to a function's variables so far, on any path."""

    changed: set[str] = set()
    """Changed in place."""
    rebound: set[str] = set()
    globals: set[str] = set()
    """The globals that the function changes. It holds them among its locals."""
    sources: dict[str, tree.Expr] = {}
    """The expression last assigned to each."""
    aliases: dict[str, list[tree.Expr]] = {}
    """For each, the other expressions that may name the same mutable object."""
    tests: dict[str, dict[str, int]] = {}
    """For each, the atoms of the tests made of its current value."""
    descriptions: dict[str, set[tuple[str, str]]] = {}
    """For each, the calls on it that a variable still describes: the argument, and that variable."""


class Counts(msgspec.Struct, gc=False):
    """Compared before and after a stretch of code, to learn what it did."""

    fallible: int = 0
    """Operations that could raise."""
    capture_queries: int = 0
    capture_branches: int = 0
    """Tests whose outcome depends on whether a stream is capturing."""
    local_tests: int = 0


def temporary(node: tree.Spanned, role: str) -> tree.Name:
    """A variable for a value that the source leaves unnamed. No program can spell it."""
    return tree.Name(node.start, node.end, f"<{role}>")


def unnamed(node: tree.Spanned) -> tree.Expr:
    """An expression of which only the place is known."""
    return tree.Opaque(node.start, node.end, "unknown")
