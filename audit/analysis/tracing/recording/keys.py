"""The values that pick a graph among others. A change to one is no fault."""

from __future__ import annotations

from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import Cell, Known
from audit.analysis.tracing.machine import At, Frame, Loop
from audit.analysis.tracing.recording import structure
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does


def list_at_end(graph: Graph, at: At) -> None:
    """Graphs that one loop captures differ by its variables, which then say which graph is meant."""
    m = at.frame.m
    frames = [frame for frame in graph.start.frame.stack() if frame.loop is not None]
    in_loops = {frame.scope or frame.module for frame in frames}
    siblings = [each for each in m.graphs if each is not graph and each.start.own().node is graph.start.own().node]
    _list_phases(graph, at)
    for cell in graph.loads:
        differs = [each for each in siblings if cell in each.loads]
        differs = [each for each in differs if not is_same(each.loads[cell].value, graph.loads[cell].value)]
        if cell in graph.held and cell[0] not in in_loops:
            # Views of one buffer choose no graph. Each graph needs that buffer.
            differs = [each for each in differs if each.held.get(cell) != graph.held[cell]]
        for other in differs:
            note(other, Does.KEYS, at, cell)
        if graph in m.watched.get(cell, ()) and cell[0] in in_loops:
            if differs:
                note(graph, Does.KEYS, at, cell)
            elif (loop := _loop_that_sets(frames, cell)) is not None:
                graph.loop_variables[cell] = loop


def _list_phases(graph: Graph, at: At) -> None:
    """Graphs that together take a value round to where it began are one for each of its phases."""
    for cell, store in graph.stores.items():
        phases = [each for each in at.frame.m.watched.get(cell, ()) if cell in each.stores]
        is_round = (
            len(phases) > 1 and type(store.after) is Known and is_same(phases[0].stores[cell].before, store.after)
        )
        for each in phases if is_round and not is_same(store.before, store.after) else ():
            each.phases[cell] = [other for other in phases if other is not each]


def _loop_that_sets(frames: list[Frame], cell: Cell) -> Loop | None:
    loops = (loop for frame in frames if (frame.scope or frame.module) is cell[0] for loop in frame.loops())
    return next((each for each in loops if each.sets(cell[1])), None)


def list_at_replay(graph: Graph, at: At) -> None:
    _settle_loop_variables(graph, at)
    _list_switches(graph, at)
    for cell, others in graph.phases.items():
        for other in others:
            note(other, Does.PHASES, at, cell)


def _settle_loop_variables(graph: Graph, at: At) -> None:
    """If a later turn replays the graph, the variable does not pick it. If code after the loop does, it may."""
    running = [loop for frame in at.frame.stack() for loop in frame.loops()]
    for cell, loop in list(graph.loop_variables.items()):
        if loop not in running:
            note(graph, Does.KEYS, at, cell)
        if loop not in running or loop.turn_began > graph.born:
            del graph.loop_variables[cell]


def _list_switches(graph: Graph, at: At) -> None:
    """A function may ask whether it has a graph, replay it if so, and be captured while it has none."""
    stack = [each for each in at.frame.stack() if each.function and each.function.definition in graph.ran]
    for origin, use in graph.frozen.items() if stack else ():
        if at.frame.m.last_asked.get(id(use.node)) in stack and type(origin) is tuple:
            note(graph, Does.KEYS, at, (origin[0], structure.KEYS) if origin[1] == structure.FILLED else origin)
