"""Chooses the functions of an owner's that the replay rules look into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from audit.analysis.inference import advancing
from audit.analysis.owners.call_graph import Node
from audit.analysis.state.events import FunctionSummary
from audit.facts import Lead
from audit.names import is_installed

Part = tuple[FunctionSummary, list[Node]]
StateWrite = tuple[FunctionSummary, str, bool]
"""A name that a function sets, and whether that moves it on."""


def choose(
    starts: list[Part], others: Iterable[Part], direct: set[FunctionSummary], writes: set[StateWrite]
) -> Iterator[Lead]:
    """The cheap ones come first. `direct` have a clock, a host generator, a wait between streams or a guard."""
    advances = {(each, name) for each, name, moves in writes if moves and not is_installed(each.module.path)}
    if not direct and not advances:
        return
    graph = _Calls([*starts, *others])
    callers = {caller for each in direct for caller, _ in graph.callers.get(each, ())}
    for each in (each for each in direct | callers if each.definition):
        yield Lead(each.module.path, each.function, "caller" if each in callers else "own")
    # One function has many summaries.
    reads_before = cache(advancing.reads_before)
    for module, name in {(each.module, name) for each, name in advances}:
        setters = {each for each, other, moves in writes if (each.module, other, moves) == (module, name, False)}
        movers = [each for each, other in advances if (each.module, other) == (module, name)]
        lasting = list(graph.apart_from(setters, movers, {start for start, _ in starts}))
        lasting += [
            caller
            for each in lasting
            for caller, _ in graph.callers.get(each, ())
            if caller.definition and each.definition and caller.module is module
            if reads_before(caller.definition, name, each.definition)
        ]
        yield from (Lead(each.module.path, each.function, "state") for each in lasting)


class _Calls:
    def __init__(self, parts: Iterable[Part]) -> None:
        self.callers: dict[FunctionSummary, list[tuple[FunctionSummary, tuple[int, int]]]] = defaultdict(list)
        """Each with the span of its call."""
        for caller, nodes in parts:
            for call, callee in (each for node in nodes for each in node.calls):
                self.callers[callee].append((caller, (call.node.start, call.node.end)))

    def apart_from(
        self, setters: set[FunctionSummary], movers: list[FunctionSummary], starts: Collection[FunctionSummary]
    ) -> Iterator[FunctionSummary]:
        """The movers that have a route on which no function also leads to a setter, by another of its calls.

        On any other route the captured code starts the state afresh, so it is the same at each replay.
        """
        setting: dict[FunctionSummary, set[tuple[int, int] | None]] = {each: {None} for each in setters}
        pending = list(setters)
        while pending:
            for caller, span in self.callers.get(pending.pop(), ()):
                pending += [] if caller in setting else [caller]
                setting.setdefault(caller, set()).add(span)
        for mover in (each for each in movers if each not in setting):
            seen, pending = {mover}, [mover]
            while pending and seen.isdisjoint(starts):
                for caller, span in self.callers.get(pending.pop(), ()):
                    if caller not in seen and setting.get(caller, set()) <= {span}:
                        seen.add(caller)
                        pending.append(caller)
            yield from [] if seen.isdisjoint(starts) else [mover]
