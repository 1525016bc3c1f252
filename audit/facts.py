"""What the analysis found out. Rules and reports read these and nothing else of it."""

from __future__ import annotations

import enum
from typing import Literal

import msgspec

from audit.names import from_import_root

Kind = Literal["sync", "d2h", "dynamic-shape", "h2d", "uncapturable"]
UnresolvedKind = Literal["unknown", "compiled", "arrayless"]


class Certainty(enum.IntEnum):
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


class Place(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A span of source. Lines and columns count characters from 1; `end_column` is one past the last character."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    function: str
    """The qualified name of the enclosing function or class, or `<module>`. Lambdas belong to their enclosure."""

    @property
    def name(self) -> str:
        return f"{from_import_root(self.path)}::{self.function}"


class Site(msgspec.Struct, frozen=True, array_like=True):
    """An expression that waits for the GPU, or that capture refuses. There is at most one per place."""

    place: Place
    kind: Kind
    api: str
    certainty: Certainty
    guarded: bool
    fix: str
    """The library's sync-free alternative. May be empty."""
    value: str
    """Why the operand is taken to be on the device. Empty for a wait."""


class Proof(enum.Enum):
    """Whether a kernel declines whenever a site can run."""

    PROVED = "proved"
    UNDECIDED = "undecided"
    REFUTED = "refuted"


class Reach(msgspec.Struct, frozen=True, array_like=True):
    """An owner reaches a site while a stream is capturing."""

    site: Site
    """As judged along this owner's routes. Never guarded."""
    route: tuple[Place, ...]
    """The shortest chain of calls from an entry point, ending with the site itself."""
    warm_up: bool
    """Every route is under an is-unset test whose own branch sets the value."""
    proof: Proof | None = None
    """None unless the owner is a kernel."""
    state: str = ""
    """Refuted: the state that breaks it ("`self.axis is None` and `self.order` true"). Undecided: the cause."""
    keyed: bool = False
    """The warm-up fills a cache by key, so a key that is first met under capture still runs the site."""
    only_if: tuple[str, ...] = ()
    """Tests of settings that are out of sight, such as those in a file, which hold wherever the site runs."""


class UnresolvedCall(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A call that was neither followed nor catalogued."""

    place: Place
    callee: str
    kind: UnresolvedKind = "unknown"
    """`compiled`: its name has no Python source. `arrayless`: it can touch no array. Those two are only counted."""
    package: str = ""
    """The top-level package that it leads into, if that is not installed."""
    route: tuple[Place, ...] = ()
    only_if: tuple[str, ...] = ()


class LimitHit(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A budget cut a route here, or cut a value that captured code uses here."""

    place: Place
    budget: str
    """The name of a field of `audit.limits.Limits`."""
    route: tuple[Place, ...] = ()
    hides_object: bool = False
    """The place is a class, and what was cut is one of its objects, or a write to one."""


class Lead(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A function in which a replay fault could be."""

    path: str
    function: str
    kind: Literal["own", "caller", "state"]
    """It has a clock, a host generator, a wait between streams or a guard; calls one that has; or advances state."""


class Promise(msgspec.Struct, frozen=True, array_like=True):
    """A kernel's `capture_support`, or the declaration that stands in for it."""

    place: Place
    """The name in the definition that the class resolves to."""
    name: str
    can_decline: bool
    always_declines: bool
    reasons: tuple[str, ...]
    """Refusal reasons. A part that is computed at run time is a NUL character."""


class Owner(msgspec.Struct, frozen=True, array_like=True):
    """One name may be several owners of different kinds."""

    name: str
    kind: Literal["kernel", "root", "region", "tracked", "compiled"]
    """`compiled`: a compiler makes its graphs, and a site splits one in two instead of failing."""
    place: Place
    """The name in the class or function's definition; for a region, where the capture begins."""
    captured: bool
    reaches: tuple[Reach, ...]
    guarded: tuple[Place, ...]
    """Sites that it reaches, but never while capturing."""
    cleared: tuple[Site, ...]
    """Sites that only a configured guard, exit or assumption keeps out of `reaches`."""
    unresolved: tuple[UnresolvedCall, ...]
    """Calls that can run under capture and whose target is unknown. For a kernel: while it says supported."""
    entry_points: tuple[Place, ...] = ()
    configured_guards: tuple[Place, ...] = ()
    """The tests on its routes that ask whether a stream is capturing, if its mode names guards."""
    ancestors: tuple[str, ...] = ()
    """Names of a kernel's base classes in the project, nearest first."""
    promise: Promise | None = None
    output_policy: str | None = None
    """The last component of an enum member, or a string. None when there is none or it can't be resolved."""
    methods: tuple[str, ...] = ()
    """Methods of a kernel, own or inherited, that are more than a stub."""
    limits: tuple[LimitHit, ...] = ()
    has_gaps: bool = False
    """A call on its routes is unresolved or cut, in any state of a kernel: also while it declines."""
    roots: tuple[str, ...] = ()
    """The patterns of the roots that make it an owner."""
    replay_leads: tuple[Lead, ...] = ()
    has_skipped_leads: bool = False
    """The routes of a large region go through every override, and most of its leads are never captured."""
    """Where a replay fault could be, in code that a trace may not get to."""
    is_large: bool = False
    """It reaches too many functions for one trace to get through them."""


class CaptureStart(msgspec.Struct, frozen=True, array_like=True):
    place: Place
    gated: bool
    """The gate has returned on every path that leads here."""


class Guard(msgspec.Struct, frozen=True, order=True, array_like=True):
    """The test of an `if`, `while`, `assert` or conditional expression that asks whether a stream is capturing."""

    place: Place


class Does(enum.Enum):
    """A subject is a variable, an attribute, an item, a buffer, a stream or an event."""

    # Under capture.
    USES_VALUE = enum.auto()
    """Recorded work depends on the host value in the subject."""
    USES_BUFFER = enum.auto()
    """Recorded work has the address of the subject's device buffer."""
    DRAWS = enum.auto()
    """The subject comes from a clock or a host generator."""
    STORES = enum.auto()
    """Host state is set. If `other` is 1, it is before the capture, and the subject is a converted copy."""
    ACCUMULATES = enum.auto()
    """Host state is set from its own earlier value."""
    APPENDS = enum.auto()
    """If `other` is 1, it is an output's own buffer that is added, to a list that has only static tensors."""
    CARRIES = enum.auto()
    """A name is rebound to a buffer that was computed from the one that it had, or swapped with it."""
    OMITS = enum.auto()
    """A call leaves out an optional array, the subject, which eager calls pass."""
    MARKS = enum.auto()
    """An event, the subject, is recorded on the `other` stream."""
    WAITS = enum.auto()
    """A stream, the subject, waits for the `other` event."""
    DEPENDS = enum.auto()
    """The same wait, where the event is known to be older than the capture or on another stream than its own."""
    LAUNCHES = enum.auto()
    """Work goes to a stream that is not the capturing one, which is subject 0."""
    HIDES = enum.auto()
    """Code that could not be followed may fork or join the subject, which is a stream. Subject 0 stands for all."""
    ASKS = enum.auto()
    """A test for capture chooses between two paths."""
    SKIPS = enum.auto()
    """Work that is on the other path only, and whose result the graph goes on to use."""
    ENDS = enum.auto()

    # Afterwards.
    CHANGES = enum.auto()
    """The subject now differs from what the capture saw or left. If `other` is 1, it was built on what it held."""
    RESTORES = enum.auto()
    REFILLS = enum.auto()
    """The subject's recorded buffer is written in place."""
    FILLS_SOURCE = enum.auto()
    """An array that the subject was made from before the capture is filled, and nothing reads it before a replay."""
    FREES = enum.auto()
    KEYS = enum.auto()
    """The subject is part of what picks this graph among others."""
    PHASES = enum.auto()
    """The subject goes round a few values under capture, with a graph for each. Another of those is replayed."""
    REPLAYS = enum.auto()
    KEEPS = enum.auto()
    """The subject is a reference to an output. If `other` is 1, the graph also reads that buffer: it is state."""
    READS = enum.auto()
    """The subject is used, perhaps in one operation with the `other`."""


class Effect(msgspec.Struct, frozen=True, array_like=True):
    does: Does
    place: Place
    subject: int = 0
    other: int = 0
    name: str = ""
    """The subject, as the source spells it there."""
    path: frozenset[int] = frozenset()
    """The tests on the way here, negated where they were false."""

    def can_follow(self, *earlier: Effect) -> bool:
        """Whether one run of the program can have all of these."""
        return not any(-test in each.path for each in earlier for test in self.path)


class Life(msgspec.Struct, frozen=True, array_like=True):
    """One graph, as effects in the order in which they happen. The replay rules read nothing else."""

    owner: str
    place: Place
    """Where the capture begins."""
    maker: Literal["capture", "compiler", "caller"]
    """`compiler`: it handles host values and effects itself. `caller`: a root or kernel, whose replays are unseen."""
    effects: tuple[Effect, ...]
    is_driven: bool = True
    """False if the order of calls was made up, for a class whose users are out of sight."""


class Problem(msgspec.Struct, frozen=True, order=True, array_like=True):
    """Something that could not be looked at."""

    path: str
    message: str
    line: int = 0


class Distribution(msgspec.Struct, frozen=True, array_like=True):
    """An installed package."""

    name: str
    version: str
    """Empty if it has no metadata."""


class Facts(msgspec.Struct, frozen=True):
    """Every tuple is sorted, and the same on every run."""

    sites: tuple[Site, ...]
    """All sites in the audited files, at every certainty. An owner may also reach sites in other files."""
    owners: tuple[Owner, ...]
    capture_starts: tuple[CaptureStart, ...]
    guards: tuple[Guard, ...]
    gate_calls: tuple[Place, ...]
    definitions: dict[str, tuple[str, ...]]
    """Qualified names of the functions and classes in each audited file that parsed, and in those the settings name."""
    unmatched: tuple[str, ...]
    """Roots, gates, guards, exits, edges, declarations and tracked globs that match nothing, as they were written."""
    problems: tuple[Problem, ...]
    annotated: tuple[str, ...] = ()
    """The audited functions whose parameters all have a type, so that no caller can show a site that they don't."""
    lives: tuple[Life, ...] = ()
    packages: dict[str, Distribution] = {}
    """What each installed file that was read belongs to."""
    affected: tuple[str, ...] = ()
    """The audited files whose analysis read one of `Settings.focus`, and the files of the owners that they gave."""
