"""Traces the programs of one file. This is the package's one door."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from audit.analysis.program.modules import ClassDefinition, Definition, Module
from audit.analysis.state.session import Session
from audit.analysis.tracing import captured, capturers, entries, unfinished, words
from audit.analysis.tracing.evaluator.lookup import imports
from audit.analysis.tracing.evaluator.objects import calls
from audit.analysis.tracing.heap.objects import Class, Instance, Scope
from audit.analysis.tracing.heap.trail import Dead
from audit.analysis.tracing.machine import Gap, Machine, OutOfSteps
from audit.analysis.tracing.natives.table import natives
from audit.analysis.tracing.results import Traced
from audit.facts import Lead, Life, LimitHit, Owner, Place
from audit.names import matches
from audit.settings import Mode
from audit.source import tree

_FIRST_SHARE = 8
"""Code that only names something which can capture gets one such share of its steps in which to do so."""
_ANY_OWNER = "<owner>"
_AT_THE_OWNER = Place("", 0, 0, 0, 0, "")
Start = Callable[[Machine], None]


def lives_of(owner: Owner, lives: Iterable[Life]) -> list[Life]:
    """From the trace of a lead."""
    return [replace(each, owner=owner.name) if each.owner == _ANY_OWNER else each for each in lives]


def limits_of(owner: Owner, limits: Iterable[LimitHit]) -> list[LimitHit]:
    return [
        LimitHit(owner.place, each.budget, (owner.place,)) if each.place == _AT_THE_OWNER else each for each in limits
    ]


class Tracer:
    def __init__(self, survey: Session) -> None:
        index = survey.index
        self._survey, self._project, self._index, self._settings = survey, survey.project, index, survey.settings
        self._natives = natives()
        self._capture_words, self._replay_words = set(index.words("capture_name")), set(index.words("replay_name"))

    def programs(self, module: Module, leads: Iterable[str]) -> Traced:
        """`leads` are the functions that are known to get to a capture region. Others may, through a package."""
        traced = Traced()
        imported = capturers.imported_by(self._survey, module)
        seeds = imported | capturers.own_words(self._survey, module)
        known = {name.partition(".")[0] for name in leads}
        if not seeds and not known:
            return traced
        body = module.summary.body
        defined = words.definitions_in(body)
        spelt = {name: words.words_in(module, [each]) - {name} | {name} & known for name, each in defined.items()}
        spelt["<module>"] = words.words_in(module, words.without_definitions(body)) | {"<module>"} & known
        leading = words.leading_to(seeds | known, spelt)
        functions = {each.node.name: words.words_of(each) for each in module.functions} if leading else {}
        on_the_way = words.leading_to(seeds | known | self._replay_words, functions)
        called = {word for name in leading for word in spelt[name] - {name}}
        location = imports.location_of(self._project.absolute_path(module.path))
        ran: set[str] = set()
        # What nothing else in the file calls goes first, so that the others are seen with their real arguments.
        for name in sorted(leading, key=lambda name: (name != "<module>", name in called)):
            if name not in ran:
                node = defined.get(name)
                definition = (module.classes if node.is_class else module.functions)[node.index] if node else None
                start = partial(
                    self._start,
                    location=location,
                    definition=definition,
                    seeds=seeds | known | set(leading),
                    is_sure=name in known,
                )
                m = self._trace(traced, module, start, "trace_steps", self._mode(module), on_the_way)
                if self._has_skipped_too_much(m):
                    m.cuts.add("trace_detour")
                if m.graphs or name in known or not (m.is_invented or imported.isdisjoint(spelt[name])):
                    where = entries.name_node(definition) if definition else tree.Name(0, 0, name)
                    traced.note_cuts(m, module.place(where.start, where.end, name))
                ran.update(each.node.name.partition(".")[0] for each in m.ran if each.module is module and m.graphs)
        return traced

    def entry_points(self, module: Module, owner: Owner, mode: Mode) -> Traced:
        """Of a root or a kernel: they are captured, by someone who is out of sight."""
        traced, name = Traced(), owner.name.rpartition("::")[2]
        if owner.promise is None:
            names = [name]
        else:
            methods = () if owner.promise.always_declines else owner.entry_points
            names = [f"{name}.{each.function.rpartition('.')[2]}" for each in methods]
        starts = [partial(captured.run_whole, module=module, name=each, owner=owner.name) for each in names]
        traces = (self._trace(traced, module, each, "trace_entry", mode) for each in starts)
        is_whole = all(map(self._is_whole, traces))
        # If it is too large, or was lost, what matters in it can still be read, without what its callers pass.
        # And it had no warm-up, so it has not seen the state that a first call makes.
        for alone in (self.lead(each, mode) for each in owner.replay_leads if not is_whole or each.kind == "state"):
            traced.lives += lives_of(owner, alone.lives)
            traced.limits += limits_of(owner, alone.limits)
        return traced

    def lead(self, lead: Lead, mode: Mode) -> Traced:
        """One function alone, for any owner that reaches it."""
        traced = Traced()
        if (home := self._project.module(lead.path)) is not None:
            run = captured.run_with_state if lead.kind == "state" else captured.run_alone
            start = partial(run, module=home, lead=lead, owner=_ANY_OWNER)
            m = self._trace(traced, home, start, "trace_lead", mode)
            # It may have begun captures of its own, which the traces of programs judge.
            traced.lives = [each for each in traced.lives if each.maker == "caller"]
            node = next((each.start.node for each in m.graphs if each.maker == "caller"), None)
            place = home.place(node.start, node.end, lead.function) if node else _AT_THE_OWNER
            traced.limits += [LimitHit(place, each, (place,)) for each in sorted(m.cuts)]
        return traced

    @staticmethod
    def _is_whole(m: Machine) -> bool:
        return (
            not m.cuts
            and not m.skipped
            and any(graph.maker == "caller" and graph.ended is not None for graph in m.graphs)
        )

    def _has_skipped_too_much(self, m: Machine) -> bool:
        """Whether a call that was skipped could have shown a replay fault.

        Where arguments come from outside, what comes before the capture is unknown for the most part anyway.
        """
        if not m.hurries and any(type(each.what) is Gap and each.what.detail == "trace_detour" for each in m.events):
            return True
        cells = (cell for cell in m.watched if type(cell) is tuple and type(cell[0]) is not Scope)
        names = frozenset({words.STORE + key for _, key in cells if type(key) is str} | self._replay_words)
        unseen = {function for function, is_later in m.skipped if is_later or not m.hurries} - m.finished
        return any(words.may_reach(self._survey, each.module, (each.short_name,), names) for each in unseen)

    def _mode(self, module: Module) -> Mode:
        names = [f"{module.name}::{name}" for name in ("<module>", *(each.node.name for each in module.functions))]
        modes = [
            root.mode
            for root in self._settings.roots
            if root.region and any(matches(root.region, each) for each in names)
        ]
        return Mode(
            **{
                field: tuple(each for mode in modes for each in getattr(mode, field))
                for field in Mode.__struct_fields__
            }
        )

    def _trace(
        self, traced: Traced, module: Module, start: Start, budget: str, mode: Mode, leads: Iterable[str] = ()
    ) -> Machine:
        m = Machine(self._project, self._index, self._settings, self._natives, mode)
        m.budget, m.step_limit, m.leads = budget, getattr(m.limits, budget), set(leads)
        m.libraries = {"torch", "numpy", *module.summary.libraries}.intersection(self._index.measured)
        entries.assume(m, mode.assume)
        is_whole = False
        with contextlib.suppress(OutOfSteps, Dead):
            start(m)
            is_whole = True
        if m.steps > m.step_limit:
            m.cuts.add(m.budget)
        traced.add(m, is_whole)
        return m

    def _start(
        self, m: Machine, location: str, definition: Definition | ClassDefinition | None, seeds: set[str], is_sure: bool
    ) -> None:
        if definition is None:
            entries.run_script(m, location)
        else:
            m.hurries = isinstance(definition, ClassDefinition)
            frame, callee = entries.load(m, location, definition.short_name)
            arguments = entries.arguments_for(frame, callee)
            if m.hurries:
                m.shorten_to_invented(1 if type(callee) is Class else 2)
                if not is_sure and self._capture_words.isdisjoint(words.words_of_any(definition)):
                    m.hold_back(m.limits.trace_invented - m.limits.trace_invented // _FIRST_SHARE)
            m.escaped.append(result := calls.call(frame, callee, arguments, entries.name_node(definition)))
            if type(callee) is Class and type(result) is Instance and result not in m.instances:
                m.instances.append(result)
        unfinished.use(m, seeds | self._capture_words, self._replay_words)
