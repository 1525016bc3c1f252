"""What one run leaves for the next: its results, with what each one read, as plain data.

An input has a negative number, and an answer has the number of its question's record.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from functools import cached_property

import msgspec

from audit.analysis.program import inputs
from audit.analysis.program.inputs import Input
from audit.source.installed import Stamps

NO_RECORD = 0
PART = "\0"
"""Begins the name of a unit that is part of another."""
_NO_FIELDS = msgspec.Raw(msgspec.msgpack.encode([]))


class Doubt(enum.IntEnum):
    SUSPECT = 1
    """It read an answer that may have changed."""
    STALE = 2
    """It has to be worked out again. The old answer is kept, to see whether the new one differs."""


class Answer(msgspec.Struct, array_like=True, gc=False):
    reads: list[int]
    """In the order in which they were first read."""
    call: tuple[int, ...] = ()
    """The records of the functions and arguments that work it out."""
    value: int = NO_RECORD
    context: int = NO_RECORD
    """Its cycle and its notes, if it has either."""


class StoredUnit(msgspec.Struct, array_like=True, gc=False):
    reads: list[int]
    encoded: bytes
    is_suspect: bool = False
    parts: list[str] = []
    """The names of the units that hold its traces. Its reads include theirs."""


class Graph(msgspec.Struct, array_like=True):
    answers: dict[int, Answer] = {}
    """Each comes after those that it read."""
    doubts: dict[int, Doubt] = {}
    """Left by a run that had no need of these answers."""


class Heap(msgspec.Struct, array_like=True, dict=True):
    records: list[bytes] = msgspec.field(default_factory=lambda: [b""])
    """Each comes after its parts. One that was dropped is empty, as is the first."""
    conditions: dict[int, tuple[int, bytes]] = {}
    """For the record of each session, the record of its atoms, and its table of conditions."""
    live: int = 0
    """How many records were in use when they were last counted."""
    counted_at: int = 0
    """How many there were then."""

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        return dict(zip(self.records, range(len(self.records)), strict=True))


Span = tuple[int, int, int, int]
"""A place's line, column, end line and end column."""


class Results(msgspec.Struct, array_like=True, dict=True):
    """The two large parts are decoded only by a run that has something to work out."""

    digests: dict[str, bytes] = {}
    stamps: Stamps = {}
    """Of the installed files that were read."""
    inputs: dict[int, tuple[Input, bytes]] = {}
    """Each with its fingerprint."""
    units: dict[str, StoredUnit] = {}
    spans: dict[str, dict[tuple[int, int], Span]] = {}
    """For each file, the marks behind the places that the units hold."""
    layouts_in_answers: set[int] = set()
    """The inputs of that kind that more than a unit read."""
    encoded_graph: msgspec.Raw = _NO_FIELDS
    encoded_heap: msgspec.Raw = _NO_FIELDS

    @cached_property
    def graph(self) -> Graph:
        return msgspec.msgpack.decode(self.encoded_graph, type=Graph)

    @cached_property
    def heap(self) -> Heap:
        return msgspec.msgpack.decode(self.encoded_heap, type=Heap)

    def packed(self) -> Results:
        """A copy that is only fit to be encoded. The large parts go in as they are, which saves a copy of each."""
        decoded = {f"encoded_{name}": part for name, part in vars(self).items()}
        return msgspec.structs.replace(self, **decoded)

    def cast_doubt(self, changed: set[int]) -> None:
        """On whatever read one of these inputs. A unit's places are moved instead of being worked out again."""
        layouts = {number for number in changed if self.inputs[number][0][0] == inputs.LAYOUT}
        changed = changed - (layouts - self.layouts_in_answers)
        if not changed:
            return
        graph = self.graph
        doubted = self.readers(changed)
        for number in doubted - changed:
            if not changed.isdisjoint(graph.answers[number].reads):
                graph.doubts[number] = Doubt.STALE
            else:
                graph.doubts.setdefault(number, Doubt.SUSPECT)
        changed, doubted = changed - layouts, doubted - layouts
        self.units = {name: unit for name, unit in self.units.items() if changed.isdisjoint(unit.reads)}
        for unit in self.units.values():
            unit.is_suspect |= not doubted.isdisjoint(unit.reads)

    def readers(self, read: Iterable[int]) -> set[int]:
        """These, and the answers that depend on one of them."""
        found = set(read)
        for number, answer in self.graph.answers.items():
            if not found.isdisjoint(answer.reads):
                found.add(number)
        return found

    def read_by(self, units: Iterable[StoredUnit]) -> set[int]:
        """The inputs and answers that these depend on."""
        found = {number for unit in units for number in unit.reads}
        for number, answer in reversed(self.graph.answers.items()):
            if number in found:
                found.update(answer.reads)
        return found

    def drop_unread(self) -> None:
        parts = {name for unit in self.units.values() for name in unit.parts}
        self.units = {name: unit for name, unit in self.units.items() if name in parts or not name.startswith(PART)}
        needed, graph = self.read_by(self.units.values()), self.graph
        graph.answers = {number: answer for number, answer in graph.answers.items() if number in needed}
        graph.doubts = {number: doubt for number, doubt in graph.doubts.items() if number in needed}
        self.inputs = {number: each for number, each in self.inputs.items() if number in needed}
        self.layouts_in_answers &= needed
