"""Undoes and merges writes to the heap, so that both arms of an unknown test can run on the one heap.

A path that leaves early (a `return`, a `break`, a `raise`, or just the first arm of a fork) is parked: it becomes the
cells in which it differs from some earlier point of the log. It is merged back where it meets the running path.
"""

from __future__ import annotations

from typing import Any

from audit.analysis.tracing.heap import merging
from audit.analysis.tracing.heap.objects import ABSENT, Cell, Choice, Holder, Value
from audit.analysis.tracing.heap.tests import Path, Tests

_NEVER = -(1 << 62)


class Dead(Exception):
    """The running path goes no further here. It was parked, or it has failed."""


class Parked:
    __slots__ = ("changes", "forked", "mark", "path", "target")

    def __init__(self, mark: int, path: Path, target: object) -> None:
        self.mark = mark
        self.path = path
        self.target = target
        """Where it goes on."""
        self.changes: dict[Cell, Value] = {}
        self.forked: int | None = None
        """When it left the running path. What was made since then exists on only one of the two."""


class Trail:
    def __init__(self, tests: Tests, clock: int) -> None:
        self.tests = tests
        self.clock = clock
        self.parked: list[Parked] = []
        self.forks = 0
        self.leading = 0
        """A test whose alternatives are always kept apart: whether a stream is capturing."""
        self._log: list[tuple[Holder, Any, Value]] = []
        self._last_fork = _NEVER

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def write(self, holder: Holder, key: Any, value: Value) -> None:
        # What was made since the last fork is not there to be restored on any other path.
        if holder.born <= self._last_fork:
            self._log.append((holder, key, holder.cells.get(key, ABSENT)))
        if value is ABSENT:
            holder.cells.pop(key, None)
        else:
            holder.cells[key] = value

    def open(self) -> tuple[int, int]:
        """Begin a fork. Returns what `rewind` takes."""
        self.forks += 1
        self._last_fork = self.clock
        return len(self._log), self.clock

    def close(self) -> None:
        self.forks -= 1
        self._settle()

    def abandon(self) -> None:
        """Drop the paths that have nowhere left to go."""
        self.parked.clear()
        self._settle()

    def _settle(self) -> None:
        if not self.forks and not self.parked:
            self._log.clear()
            self._last_fork = _NEVER

    def changes_since(self, mark: int) -> dict[Cell, Value]:
        """What each cell that was written since then held before."""
        return {(holder, key): before for holder, key, before in reversed(self._log[mark:])}

    def park(self, target: object) -> Parked:
        self.parked.append(state := Parked(len(self._log), self.tests.path, target))
        self._last_fork = self.clock
        return state

    def rewind(self, mark: int, forked: int) -> None:
        for state in sorted((each for each in self.parked if each.mark >= mark), key=lambda each: -each.mark):
            self._undo(state.mark)
            self.tests.work += (len(self._log) - mark + len(state.changes)) // 8
            since = {(holder, key): holder.cells.get(key, ABSENT) for holder, key, _ in self._log[mark:]}
            state.changes, state.mark = since | state.changes, mark
            state.forked = forked if state.forked is None else state.forked
        self._undo(mark)

    def _undo(self, mark: int) -> None:
        log = self._log
        while len(log) > mark:
            holder, key, before = log.pop()
            if before is ABSENT:
                holder.cells.pop(key, None)
            else:
                holder.cells[key] = before

    def resume(self, state: Parked) -> None:
        """Go on from a parked path, in place of the running one."""
        self.parked.remove(state)
        self.rewind(state.mark, self.clock if state.forked is None else state.forked)
        for (holder, key), value in state.changes.items():
            self.write(holder, key, value)
        self.tests.path = state.path
        self._settle()

    def rejoin(self, target: object, is_alive: bool = True) -> bool:
        """Merge in the paths that were parked for `target`. Returns whether any path is running now."""
        for state in [each for each in reversed(self.parked) if each.target is target]:
            if is_alive:
                self.parked.remove(state)
                self._merge(state)
            else:
                self.resume(state)
            is_alive = True
        self._settle()
        return is_alive

    def _merge(self, state: Parked) -> None:
        tests, theirs = self.tests, state.path
        ours = tests.path
        differing = [token for token, outcome in theirs.items() if ours.get(token) is not outcome]
        gates = [token for token in differing if token > 0 and token in ours]
        token = self.leading if self.leading in gates else gates[0] if gates else tests.fresh()
        tests.path = {key: each for key, each in theirs.items() if key not in differing}
        if not gates:
            theirs, ours = {**theirs, token: True}, {**ours, token: False}
        before, forked = self.changes_since(state.mark), self.clock if state.forked is None else state.forked
        tests.work += len(state.changes) + (len(self._log) - state.mark) // 4
        for cell in state.changes | before:
            holder, key = cell
            if holder.born > forked:
                if cell not in before:
                    self.write(holder, key, state.changes[cell])
                continue
            parked, running = state.changes.get(cell) or before[cell], holder.cells.get(key, ABSENT)
            if parked is not running:
                pair = tests.resolve(parked, theirs), tests.resolve(running, ours)
                self.write(holder, key, self.choose(token, *(pair if theirs[token] else pair[::-1])))

    def choose(self, token: int, yes: Value, no: Value) -> Value:
        value = merging.merge(self.tests, token, yes, no)
        if not merging.is_large(value) or merging.is_table_of_code(value):
            return value
        tests, leading = self.tests, self.leading
        tests.work += 2 * getattr(value, "size", 0)
        sides = [tests.resolve(value, {leading: outcome}) for outcome in (True, False)] if leading else [value, value]
        if sides[0] is sides[1]:
            return merging.collapse(tests, [value])
        return Choice(leading, *(merging.collapse(tests, [side]) for side in sides))
