"""Remembers answers, and what each one read.

An answer depends only on its question, never on what was asked before. That is what lets a cached run, which asks
fewer questions, give the same bytes as a fresh one. Recursion is the difficulty: a question that meets itself gets a
fallback, so the answers inside that cycle hold only until the question that opened it is answered. What they read
counts as read by that question.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from threading import Event
from typing import Any, TypeVar

import msgspec

from audit.errors import Cancelled

T = TypeVar("T")
Note = tuple[Hashable, Any]
Improve = Callable[[Any, Any], Any]
_NO_CYCLE = 1 << 62


class Entry(msgspec.Struct, eq=False, gc=False):
    """A question's final answer."""

    answer: Any
    cycle: frozenset[Hashable] | None
    """The questions that led back to this one. While one of them is open, the answer does not hold."""
    notes: tuple[Note, ...]
    number: int = 0
    """What the stored results know it by."""


class Work(msgspec.Struct):
    """How an entry came about."""

    entry: Entry
    memo: Memo
    key: Hashable
    improve: Improve | None
    compute: Callable[..., Any]
    arguments: tuple[object, ...]
    reads: tuple[Hashable, ...]


class _Step(msgspec.Struct, gc=False):
    result: Any
    reads: tuple[Hashable, ...]
    notes: tuple[Note, ...]
    cycles: set[Hashable] | None
    """Those of the entries that it read."""


class Reads:
    """What all the memos of one run share."""

    def __init__(self, cancelled: Event) -> None:
        self.log: list[Hashable] = []
        """The inputs and entries that the questions in progress have read so far, in order."""
        self.notes: list[Note] = []
        self.mentioned: set[Hashable] = set()
        self.cancelled = cancelled
        """Set from another thread, to end the run at its next question."""


class Memo:
    def __init__(self, reads: Reads) -> None:
        self.recall: Callable[[Hashable], Entry | None] | None = None
        """Finds what an earlier run answered, if that still holds."""
        self.finished: list[Work] = []
        """Each comes after those that it read. Memos that read each other's answers share the list."""
        self._reads, self._log, self._notes = reads, reads.log, reads.notes
        self._entries: dict[Hashable, Entry] = {}
        self._open: dict[Hashable, int] = {}
        self._provisional: dict[Hashable, tuple[Any, int]] = {}
        self._fallbacks: dict[Hashable, Any] = {}
        """What each open question that has met itself was told."""
        self._improved: dict[Hashable, tuple[Any, int]] = {}
        """The last fallbacks of provisional answers. Without them, the rounds of nested cycles would multiply."""
        self._derived: dict[Hashable, tuple[Any, list[Hashable], list[Note]]] = {}
        self._steps: dict[Hashable, _Step] = {}
        self._misses = 0
        self._asked = 0
        self._oldest_met = _NO_CYCLE

    @property
    def depth(self) -> int:
        return len(self._open)

    def ask(
        self, key: Hashable, fallback: T, compute: Callable[..., T], *arguments: object, improve: Improve | None = None
    ) -> T:
        """So that the question can be stored and asked again, `compute` is a module's own function, given data.

        If the question met itself, `improve(fallback, answer)` gives the fallback for another round, or None at a fixed
        point. It too is a module's own function, and it must come to None.
        """
        answer: T
        entry = self._entries.get(key)
        if entry is None and self.recall and not self._is_unsettled(key) and (entry := self.recall(key)):
            self._entries[key] = entry
        if entry is not None and (entry.cycle is None or entry.cycle.isdisjoint(self._open)):
            self._log.append(entry)
            if entry.notes:
                self._notes += entry.notes
            answer = entry.answer
            return answer
        self._misses += 1
        if key in self._open:
            self._oldest_met = min(self._oldest_met, self._open[key])
            answer = self._fallbacks.setdefault(key, fallback)
            return answer
        if key in self._provisional:
            answer, number = self._provisional[key]
            self._oldest_met = min(self._oldest_met, number)
            return answer
        return self._compute(key, improve, compute, arguments)

    def repeat(self, key: Hashable, compute: Callable[..., T], *arguments: object) -> T:
        """For a step that is too small to store, and is taken very often. It goes just as calling `compute` would."""
        log, notes = self._log, self._notes
        step = self._steps.get(key)
        if step is not None and (not step.cycles or step.cycles.isdisjoint(self._open)):
            log += step.reads
            notes += step.notes
            known: T = step.result
            return known
        first_read, first_note, misses = len(log), len(notes), self._misses
        result = compute(*arguments)
        # Only a step that was given final answers is sure to be given the same ones again.
        if self._misses == misses:
            reads = tuple(dict.fromkeys(log[first_read:]))
            cycles = {asked for each in reads if type(each) is Entry for asked in each.cycle or ()}
            self._steps[key] = _Step(result, reads, tuple(notes[first_note:]), cycles or None)
        return result

    def derived(self, key: Hashable, compute: Callable[..., T], *arguments: object) -> T:
        """For what is cheap to work out from final answers, and so is not stored. Not for use inside a question."""
        log, notes = self._log, self._notes
        found = self._derived.get(key)
        if found is None:
            first_read, first_note = len(log), len(notes)
            made = compute(*arguments)
            log[first_read:] = reads = list(dict.fromkeys(log[first_read:]))
            found = self._derived[key] = made, reads, notes[first_note:]
        else:
            log += found[1]
            notes += found[2]
        result: T = found[0]
        return result

    def is_first_mention(self, subject: Hashable) -> bool:
        """In the work on the present file."""
        mentioned = self._reads.mentioned
        is_first = subject not in mentioned
        mentioned.add(subject)
        return is_first

    def note(self, subject: Hashable, value: object) -> None:
        """Attach a fact to the answers in progress. Whoever uses one of them has noted it too."""
        self._notes.append((subject, value))

    def noted(self) -> dict[Any, Any]:
        """The first value noted for each subject, by the work on the present file."""
        return dict(reversed(self._notes))

    @contextlib.contextmanager
    def supposing_open(self, key: Hashable) -> Iterator[None]:
        """Let what is asked inside go as it would below `key`, and keep nothing of it but the final answers."""
        met, marks = self._oldest_met, (len(self._provisional), len(self._log), len(self._notes))
        improved = len(self._improved)
        was_open = key in self._open
        self._asked += 1
        self._open.setdefault(key, self._asked)
        try:
            yield
        finally:
            if not was_open:
                del self._open[key]
                self._fallbacks.pop(key, None)
            self._oldest_met = met
            self._drop_provisional(marks[0])
            self._forget_improved(improved)
            del self._log[marks[1] :], self._notes[marks[2] :]

    def _is_unsettled(self, key: Hashable) -> bool:
        return key in self._open or key in self._provisional

    def _drop_provisional(self, mark: int) -> list[Hashable]:
        return [self._provisional.popitem()[0] for _ in range(len(self._provisional) - mark)]

    def _forget_improved(self, mark: int) -> None:
        while len(self._improved) > mark:
            self._improved.popitem()

    def _compute(
        self, key: Hashable, improve: Improve | None, compute: Callable[..., T], arguments: tuple[object, ...]
    ) -> T:
        if self._reads.cancelled.is_set():
            raise Cancelled
        log, notes, provisional = self._log, self._notes, self._provisional
        outer_met, mark, first_read, first_note = self._oldest_met, len(provisional), len(log), len(notes)
        self._asked += 1
        number = self._open[key] = self._asked
        self._oldest_met = _NO_CYCLE
        members: list[Hashable] = []
        improved, better = len(self._improved), None
        if improved and key in self._improved:
            self._fallbacks[key], self._oldest_met = self._improved[key]
        try:
            answer = compute(*arguments)
            while improve and self._fallbacks and key in self._fallbacks:
                if (wider := improve(self._fallbacks[key], answer)) is None:
                    break
                members += self._drop_provisional(mark)
                self._fallbacks[key] = better = wider
                answer = compute(*arguments)
        except BaseException:
            self._drop_provisional(mark)
            self._forget_improved(improved)
            raise
        finally:
            del self._open[key]
            if self._fallbacks:
                self._fallbacks.pop(key, None)
            met = self._oldest_met
            self._oldest_met = min(outer_met, met) if met < number else outer_met
        if met < number:
            provisional[key] = answer, number
            if better is not None:
                self._improved[key] = better, self._improved.get(key, (None, number))[1]
            return answer
        self._forget_improved(improved)
        if len(provisional) > mark:
            members += self._drop_provisional(mark)
        entry = Entry(answer, frozenset(members) if members else None, ())
        if self._entries.setdefault(key, entry) is entry:
            if len(notes) > first_note:
                notes[first_note:] = entry.notes = _first_of_each(notes[first_note:])
            reads = tuple(dict.fromkeys(log[first_read:]))
            log[first_read:] = (entry,)
            self.finished.append(Work(entry, self, key, improve, compute, arguments, reads))
        return answer


def _first_of_each(notes: list[Note]) -> tuple[Note, ...]:
    firsts: dict[Hashable, Note] = {}
    for note in notes:
        firsts.setdefault(note[0], note)
    return tuple(firsts.values())
