"""Decides which stored answers still hold, hands them to the memos, and stores the new ones.

A suspect answer is checked by going through what it read, in order. A stale answer among those is worked out again,
and if it comes out equal the check goes on. So an edit costs the functions that it changes, not all their callers.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from audit.analysis.driver.archive import Archive, Assumptions, Change
from audit.analysis.driver.file_audit import StoredAnswer
from audit.analysis.driver.records import Unusable
from audit.analysis.driver.results import NO_RECORD, Answer, Doubt, Results, StoredUnit
from audit.analysis.owners.sessions import Sessions
from audit.analysis.program import inputs
from audit.analysis.program.inputs import Input
from audit.analysis.program.memo import Entry, Memo, Work
from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.program.resolver import Project
from audit.analysis.state.session import Session
from audit.settings import Mode, Settings

_THOROUGH_QUESTIONS = 500


class OverBudget(BaseException):
    """It passes the handlers that report a failure."""


class Reuse:
    def __init__(self, project: Project, settings: Settings, usual_library: str, results: Results, keep: bool) -> None:
        """With `keep`, the results will be stored."""
        self._project, self._results = project, results
        self._graph = results.graph
        self._keep = keep
        self._numbers: dict[Hashable, int] = {read: number for number, (read, _) in results.inputs.items()}
        self._last_input = min(results.inputs, default=0)
        self._layouts = {number for number, (read, _) in results.inputs.items() if read[0] == inputs.LAYOUT}
        self._changes: dict[int, Change] = {}
        self._finished: list[Work] = []
        self._allowance: int | None = None
        self._checking: list[int] = []
        self._sessions: dict[Memo, Session] = {}
        self._archive = Archive(project, results, self._open_session)
        self.sessions = Sessions(project, settings, usual_library, self._attach)

    def holds(self, unit: StoredUnit) -> bool:
        unit.is_suspect = unit.is_suspect and any(self._change(each) is not Change.NONE for each in unit.reads)
        return not unit.is_suspect

    def limit_thorough_work(self) -> None:
        """From now on, raise OverBudget for more of it than telling whether a file has an owner takes."""
        self._allowance = _THOROUGH_QUESTIONS

    def require_no_limit(self) -> None:
        if self._allowance is not None:
            raise OverBudget

    def readers_of(self, read: Input) -> list[StoredAnswer]:
        """The answers that read an input themselves, and still hold."""
        number, answers = self._numbers.get(read), self._graph.answers
        askers: dict[int, list[int]] = {each: [] for each, answer in answers.items() if number in answer.reads}
        for asker, answer in answers.items() if askers else ():
            for each in askers.keys() & answer.reads:
                askers[each].append(asker)
        return [found for each, own in askers.items() for found in self._stored(each, own)]

    def _stored(self, number: int, askers: list[int]) -> Iterator[StoredAnswer]:
        with contextlib.suppress(Unusable):
            if number not in self._graph.doubts:
                (session, key), (_, *computation) = self._archive.question(number), self._archive.call(number)
                own = [found for each in askers for found in self._stored(each, [])]
                yield StoredAnswer(session, key, own, partial(_work_out, session, key, *computation))

    @contextlib.contextmanager
    def reading_into(self, numbers: list[int]) -> Iterator[None]:
        log = self._project.reads.log
        mark = len(log)
        yield
        self._take_finished()
        numbers += self._numbered(dict.fromkeys(log[mark:]))

    def take_reads(self) -> list[int]:
        """What has been read outside any question since the last call."""
        self._take_finished()
        reads = self._project.reads
        numbers = self._numbered(dict.fromkeys(reads.log))
        reads.log.clear()
        reads.notes.clear()
        reads.mentioned.clear()
        return numbers

    def finish(self) -> None:
        """Make the results fit to be stored, whatever this run left unasked."""
        self._take_finished()
        graph, results = self._graph, self._results
        changed = self._changes.keys()
        for number in [each for each in graph.answers if each in graph.doubts]:
            answer = graph.answers[number] = graph.answers.pop(number)
            if not changed.isdisjoint(answer.reads):
                graph.doubts[number], answer.value = Doubt.STALE, NO_RECORD
        results.units = {
            name: unit for name, unit in results.units.items() if not unit.is_suspect or changed.isdisjoint(unit.reads)
        }
        self._archive.close()

    def _open_session(self, assumptions: Assumptions) -> Session:
        return self.sessions.survey if assumptions is None else self.sessions.thorough(Mode(assume=assumptions))

    def _attach(self, session: Session, assumptions: Assumptions) -> None:
        self._sessions[session.memo], session.memo.finished = session, self._finished
        self._archive.take_in(session, assumptions)
        if self._allowance is not None and assumptions is not None:
            session.memo.recall = self._charge
        elif self._archive.has_earlier:
            session.memo.recall = partial(self._recall, session)

    def _charge(self, _: Hashable) -> None:
        if not self._allowance:
            raise OverBudget
        self._allowance -= 1

    def _recall(self, session: Session, key: Hashable) -> Entry | None:
        number = self._archive.number(session, key)
        if number in self._graph.answers and self._check(number):
            with contextlib.suppress(Unusable):
                return self._archive.entry(number)
        return None

    def _check(self, number: int) -> bool:
        """Whether a stored answer holds without being worked out again."""
        graph = self._graph
        if graph.doubts.get(number) is not Doubt.SUSPECT:
            return number not in graph.doubts
        graph.doubts[number] = Doubt.STALE
        answer, has_new_events = graph.answers[number], False
        self._checking.append(number)
        try:
            for read in answer.reads:
                if (change := self._change(read)) is not Change.NONE:
                    # Anything but a function's run may have looked at the events.
                    if change is Change.ANY or not self._archive.is_summary(answer):
                        return False
                    has_new_events = True
        finally:
            self._checking.pop()
        if has_new_events and (change := self._archive.compare(answer, answer, self._changes)) is not Change.NONE:
            self._changes[number] = change
        del graph.doubts[number]
        graph.answers[number] = graph.answers.pop(number)
        return True

    def _change(self, number: int) -> Change:
        doubts = self._graph.doubts
        if number in doubts:
            self._take_finished()
            if not self._check(number):
                self._ask_again(number)
                if number in doubts:
                    return Change.ANY
        return self._changes.get(number, Change.NONE)

    def _ask_again(self, number: int) -> None:
        """It stays in doubt if it is now part of a cycle, is about something that is gone, or fails."""
        with contextlib.suppress(Exception), contextlib.ExitStack() as open_questions:
            (session, key), (improve, *computation) = self._archive.question(number), self._archive.call(number)
            for asker, question in [(session, object()), *map(self._archive.question, self._checking)]:
                open_questions.enter_context(asker.memo.supposing_open(question))
            session.memo.ask(key, None, *computation, improve=improve)
        self._take_finished()

    def _take_finished(self) -> None:
        finished, graph, archive = self._finished, self._graph, self._archive
        has_records = self._keep or archive.has_earlier
        for work in finished:
            number = archive.number(self._sessions[work.memo], work.key) if has_records else len(graph.answers) + 1
            archive.register(number, work.entry)
            earlier = graph.answers.get(number)
            if earlier is not None:
                if graph.doubts.pop(number, None) is None:
                    continue
                del graph.answers[number]
            graph.answers[number] = answer = Answer(self._numbered(work.reads))
            if not self._layouts.isdisjoint(answer.reads):
                self._results.layouts_in_answers |= self._layouts.intersection(answer.reads)
            if self._keep or earlier is not None:
                archive.write(work, answer)
            if earlier is not None and (change := archive.compare(earlier, answer, self._changes)) is not Change.NONE:
                self._changes[number] = change
        finished.clear()

    def _numbered(self, reads: Iterable[Any]) -> list[int]:
        known = self._numbers.get
        return [read.number if type(read) is Entry else known(read) or self._new_input(read) for read in reads]

    def _new_input(self, read: Input | Module | Definition | ClassDefinition) -> int:
        name = read if isinstance(read, tuple) else read.input
        if name not in self._numbers:
            self._last_input = self._numbers[name] = self._last_input - 1
            self._results.inputs[self._last_input] = name, b""
            if name[0] == inputs.LAYOUT:
                self._layouts.add(self._last_input)
        number = self._numbers[read] = self._numbers[name]
        return number


def _work_out(session: Session, key: Hashable, compute: Callable[..., object], *arguments: object) -> None:
    with session.memo.supposing_open(key):
        compute(*arguments)
