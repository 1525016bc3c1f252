"""The beginning, the end and the replays of a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeGuard

from audit.analysis.tracing.first_calls import fills_cache
from audit.analysis.tracing.graph import Draw, Graph, Store
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    NONE,
    Buffer,
    Cell,
    Choice,
    Dict,
    Function,
    Globals,
    Instance,
    Items,
    Known,
    List,
    Tensor,
    Unknown,
    Value,
    leaves,
    origins_of,
)
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import CAPTURE, At, Frame
from audit.analysis.tracing.recording import handed, host, keys, omissions, outputs, sides, state, streams, work
from audit.analysis.tracing.recording.effects import note, watch
from audit.facts import Does
from audit.source import tree

_DEEPEST_STATE = 4
"""A list of pairs, in a record, is as deep as state goes. Records can also refer to each other."""


def begin(frame: Frame, node: tree.Spanned, stream: Value) -> Graph:
    m = frame.m
    graph = Graph(m.trail.tick(), At(frame, node), m.tests.fresh(), stream)
    graph.is_doubted = bool(m.skipped)
    m.release()
    if not m.graphs and m.is_driven and not m.is_shallow:
        # However long the way here was, the capture gets as many steps again.
        m.step_limit += m.steps
    m.graphs.append(graph)
    m.steps += len(m.graphs) ** 2
    m.trail.write(m.context, CAPTURE, graph)
    m.trail.leading, m.graph, m.detour_limit = graph.token, graph, None
    return graph


def end(frame: Frame, node: tree.Spanned, result: Value = NONE) -> Graph | None:
    m, graph, at = frame.m, frame.m.graph, At(frame, node)
    if graph is None:
        m.is_lost |= not m.graphs
        return None
    for value in (result, *(m.resolve(holder.cells.get(key, NONE)) for holder, key in graph.stores)):
        _notice_skipped_result(graph, at, value)
    for buffer in [each for each in graph.eager_writes if each.born < graph.born]:
        if buffer in graph.written or buffer in graph.read:
            work.skip_write(graph, buffer, at)
    if m.is_recording() and graph.ended is None:
        graph.ended = m.trail.tick()
        handed.follow(graph)
        _list_uses(graph)
        (state.list_advanced if graph.maker == "caller" else _list_stores)(graph)
        keys.list_at_end(graph, at)
    streams.list_hidden(graph, at)
    note(graph, Does.ENDS, at)
    m.tests.path = m.tests.assuming(graph.token, True, m.tests.path)
    m.trail.write(m.context, CAPTURE, NONE)
    m.graph = None
    return graph


def _notice_skipped_result(graph: Graph, at: At, value: Value) -> None:
    for each in value.known if type(value) is Items else (value,):
        if type(each) is Choice and all(type(leaf) is Tensor for leaf in leaves(each)):
            sides.notice_skipped(at.frame, at.node, each)
        elif type(each) is Tensor and each.buffers[0] in graph.eager_writes and each.buffers[0] in graph.written:
            work.skip_write(graph, each.buffers[0], at)


def is_fresh(draw: Draw, graph: Graph) -> bool:
    """Whether eager code would draw again on each call. One that fills a cache is made once anyway."""
    return draw.graph is graph and not fills_cache(graph, draw.at)


def _list_uses(graph: Graph) -> None:
    for buffer, use in (graph.written | graph.read).items():
        if buffer.born < graph.born:
            watch(graph, buffer)
            note(graph, Does.USES_BUFFER, use, buffer)
            if buffer.converted and buffer not in graph.written and buffer.parents[0] not in graph.read:
                watch(graph, buffer.parents[0])
                note(graph, Does.STORES, buffer.made, buffer, True)
            if buffer.made is not None and buffer not in graph.written:
                omissions.note_sources(graph, buffer)
    draws = [(origin, use) for origin, use in graph.frozen.items() if type(origin) is Draw and is_fresh(origin, graph)]
    for draw, use in sorted(draws, key=lambda pair: (pair[0].at.own().place(), pair[1].own().place())):
        note(graph, Does.DRAWS, draw.at, draw, name=draw.api)
        note(graph, Does.USES_VALUE, use, draw)
    for cell, load in list(graph.loads.items()):
        buffers, frozen = host.reached_through(graph, cell, {cell})
        if buffers:
            graph.held[cell] = frozenset(buffers)
            first = min(buffers, key=lambda each: each.born)
            note(graph, Does.USES_BUFFER, graph.read.get(first) or graph.written[first], cell, name=load.name)
        elif frozen and not _is_new_gradient(graph, cell):
            use = min((graph.frozen[each] for each in frozen), key=lambda each: each.own().place())
            note(graph, Does.USES_VALUE, use, cell, name=load.name)
        if buffers or frozen:
            watch(graph, cell)
            _find_parameters(graph, cell, load.value)
        for each in (each for each in leaves(load.value) if type(each) is Tensor and not work.is_addressed(each)):
            for version in ((buffer, CONTENTS) for buffer in each.buffers if (buffer, CONTENTS) in graph.frozen):
                graph.loads.setdefault(version, load._replace(value=version[0].cells.get(CONTENTS, ABSENT)))
                note(graph, Does.USES_VALUE, graph.frozen[version], version, name=load.name)
                watch(graph, version)


def _is_new_gradient(graph: Graph, cell: Cell) -> bool:
    """Each replay computes it afresh, whatever the program has put there since."""
    return type(cell[0]) is Tensor and cell[1] == "grad" and cell in graph.stores


def _find_parameters(graph: Graph, cell: Cell, value: Value) -> None:
    """A function that captures on its first call has new variables on its second."""
    for frame in graph.start.frame.stack() if host.is_local(cell) else ():
        if frame.function is not None and frame.scope is not None and frame.module.is_project:
            for position, parameter in enumerate(frame.function.definition.node.parameters):
                is_receiver = not position and frame.function.definition.node.kind == "method"
                if frame.scope.cells.get(parameter.name) is value and not is_receiver:
                    graph.parameters.setdefault((frame.function.definition, parameter.name), cell)
            if cell[0] is frame.scope and type(value) is Known:
                graph.parameters.setdefault((frame.function.definition, cell[1]), cell)
            if _is_table_of_constants(value) and value.born > frame.began:
                for name in (name for name, held in frame.scope.cells.items() if held is value):
                    graph.parameters.setdefault((frame.function.definition, name), cell)


def _is_table_of_constants(value: Value) -> TypeGuard[Dict]:
    return type(value) is Dict and all(type(each) is Known for each in value.cells.values())


def _list_stores(graph: Graph) -> None:
    for cell, store in list(graph.stores.items()):
        holder = cell[0]
        is_variable = type(holder) is Globals or any(each.scope is holder for each in graph.start.frame.stack())
        is_variable &= store.at.frame.scope is holder or store.at.frame.function is None
        if _carries(graph, cell, store):
            note(graph, Does.CARRIES, store.at, cell, name=store.name)
        elif added := _added(store):
            outputs = _listed_outputs(graph, cell, store, added)
            if len(outputs) > 1:
                for other in {each.writer for each in outputs if each.writer not in (None, graph)}:
                    note(other, Does.KEYS, store.at, cell)
                del graph.stores[cell]
                continue
            note(graph, Does.APPENDS, store.at, cell, bool(outputs), name=store.name)
            _note_history(graph, cell, store)
        elif _advances(graph, cell, store):
            note(graph, Does.ACCUMULATES, store.at, cell, name=store.name)
            note(graph, Does.READS, graph.frozen.get(cell, store.at), cell, name=store.name)
        elif store.accumulates and not is_same(store.before, store.after):
            note(graph, Does.ACCUMULATES, store.at, cell, name=store.name)
            if cell in graph.frozen and not is_variable:
                note(graph, Does.READS, graph.frozen[cell], cell, name=store.name)
        elif not is_variable and not (store.count and is_same(store.before, store.after)):
            note(graph, Does.STORES, store.at, cell, name=store.name)
        else:
            if is_variable:
                graph.results[cell] = store
            del graph.stores[cell]
            continue
        watch(graph, cell)


def _added(store: Store) -> tuple[Value, ...]:
    """To a list or a table."""
    before, after = store.before, store.after
    if type(before) is Items and type(after) is Items and _length(after) > _length(before):
        return after.known[len(before.known) :] or (NONE,)
    return (after,) if store.appends else ()


def _listed_outputs(graph: Graph, cell: Cell, store: Store, added: tuple[Value, ...]) -> list[Buffer]:
    """If it is a list of static tensors: the outputs in it. Not so if an eager call has added its own results."""
    others = [each for key, each in cell[0].cells.items() if key != cell[1]]
    earlier = store.before.known if type(store.before) is Items else others
    old, new = ([each.buffers[0] for each in part if type(each) is Tensor] for part in (earlier, added))
    if len(old) + len(new) < len(earlier) + len(added) or any(each.is_copy for each in new):
        return []
    expressions = {id(each.made.node) for each in new if each.made}
    alike = [each for each in old if each.made and id(each.made.node) in expressions]
    start = graph.start.own().node
    is_static = all(each.writer is not None and each.writer.start.own().node is start for each in alike)
    return [*alike, *new] if is_static else []


def _note_history(graph: Graph, cell: Cell, store: Store) -> None:
    """Recorded work reads what the list had, so the next eager call would read what this one adds."""
    earlier = [each.buffers[0] for each in getattr(store.before, "known", ()) if type(each) is Tensor]
    used = [each for each in earlier if each in graph.read and each not in graph.written]
    # Several that are added at once are the layers of one call.
    if used and len(getattr(store.after, "known", ())) == len(getattr(store.before, "known", ())) + 1:
        graph.held[cell] = frozenset(used)
        note(graph, Does.READS, graph.read[used[-1]], cell, name=store.name)


def _advances(graph: Graph, cell: Cell, store: Store) -> bool:
    """Whether captured code takes its input from a queue, or flips the flag that chose its work on some state."""
    before, after = store.before, store.after
    if type(before) is Items and type(after) is Items:
        taken = [each for each in before.known if each not in after.known] if _length(after) < _length(before) else []
        if _length(after) == _length(before) and set(before.known) == set(after.known) and before.known != after.known:
            # Buffers have changed places.
            return any(each in graph.written for item in before.known for each in getattr(item, "buffers", ()))
        buffers = [buffer for each in taken if type(each) is Tensor for buffer in each.buffers]
        return any(each in graph.read and each not in graph.written for each in buffers) or bool(
            taken and cell in graph.frozen
        )
    is_flipped = {getattr(before, "value", None), getattr(after, "value", None)} == {True, False}
    has_state = any(each.born < graph.born for each in graph.written)
    return is_flipped and has_state and cell in graph.frozen and not (host.is_local(cell) and store.accumulates)


def _length(items: Items) -> int:
    return len(items.known) + len(items.extra)


def _carries(graph: Graph, cell: Cell, store: Store) -> bool:
    """Whether the next eager call would start from another buffer than the next replay does."""
    if cell not in graph.loads:
        return False
    before = graph.loads[cell].value if store.before is ABSENT else store.before
    return any(_is_carried(graph, cell, *pair) for pair in _in_like_places(graph, before, store.after))


def _in_like_places(graph: Graph, before: Value, after: Value, depth: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
    """The two tensors, or the new ones in a tuple, a list or a record with those that the old one had there."""
    if type(before) is Unknown:
        before = graph.start.frame.m.remembered.get(before.token, before)
    pairs: Iterable[tuple[Value, Value]] = ()
    if type(before) is Tensor and type(after) is Tensor and (not depth or after.buffers[0].born > graph.born):
        yield before, after
    elif type(before) is Items and type(after) is Items and _length(before) == _length(after):
        pairs = zip(before.known, after.known, strict=False)
    elif isinstance(before, Instance | Dict | List) and isinstance(after, type(before)) and after.born > graph.born:
        pairs = [(each, after.cells[key]) for key, each in before.cells.items() if key in after.cells]
    for pair in pairs if depth < _DEEPEST_STATE else ():
        yield from _in_like_places(graph, *pair, depth + 1)


def _is_carried(graph: Graph, cell: Cell, before: Tensor, after: Tensor) -> bool:
    old = before.buffers[0]
    if old not in graph.read or after.buffers == before.buffers or after.buffers[0] not in graph.written:
        return False
    if type(cell[0]) is Instance:
        # A field is state, whatever its new value comes from. A variable may just be used again.
        return old not in graph.written
    pending, seen = list(after.buffers), set()
    while pending and old not in seen and after.buffers[0].born > graph.born:
        if (buffer := pending.pop()) not in seen:
            seen.add(buffer)
            pending += buffer.parents if buffer.born > graph.born else ()
    return old not in graph.written and (old in seen or after.buffers[0].born < graph.born)


def replay(frame: Frame, node: tree.Spanned, graph: Graph) -> None:
    m, at = frame.m, At(frame, node)
    m.launches += 1
    _compare_parameters(graph, at)
    keys.list_at_replay(graph, at)
    omissions.check_replay(graph, at)
    sides.check_replay(graph)
    if (key := (at.own().node.start, min(graph.replays, 1))) not in graph.checked:
        graph.checked.add(key)
        _find_freed(graph, at)
    _find_replaced_results(graph, at)
    graph.replays += 1
    graph.refilled.clear()
    graph.fed.clear()
    graph.replayed = m.trail.tick()
    note(graph, Does.REPLAYS, at)
    for buffer in graph.read:
        if buffer.writer is not graph:
            outputs.use_directly(buffer)
    for buffer in graph.written:
        buffer.writer = graph
        for other in m.watched.get(buffer, ()):
            if other is not graph and buffer in other.read:
                work.refill(at, buffer)


def _compare_parameters(graph: Graph, at: At) -> None:
    for frame in at.frame.stack() if graph.parameters else ():
        if frame.function is None or frame.scope is None or frame.began < graph.born:
            continue
        for (definition, name), cell in graph.parameters.items():
            value = frame.scope.cells.get(name)
            if definition is frame.function.definition and value is not None and frame.caller and frame.site:
                is_key = at.frame.m.may_pick_graph(origins_of(value)) or _is_twice_a_guess(graph, cell, value)
                where = At(frame.caller, frame.site)
                where = where if where.steps() else At(frame, _name_of(frame.function))
                host.compare(graph, cell, graph.loads[cell].value if is_key else value, where, name)


def _is_twice_a_guess(graph: Graph, cell: Cell, argument: Value) -> bool:
    """A made-up caller passes another tensor, and only a function from outside was given the first."""
    is_made_up = any(type(each) is Tensor and each.buffers[0].made is None for each in leaves(argument))
    uses = [graph.read.get(each) or graph.written[each] for each in graph.held.get(cell, ())]
    return is_made_up and bool(uses) and all(id(each.node) in graph.presumed for each in uses)


def _name_of(function: Function) -> tree.Spanned:
    node = function.definition.node
    return tree.Name(node.start, node.end, node.name)


def _find_freed(graph: Graph, at: At) -> None:
    used = [each for each in graph.written | graph.read if 0 < each.born < graph.born and each.made is not None]
    alive = _alive(at) if used else set()
    for buffer in used:
        if buffer not in alive and buffer.writer in (None, graph):
            note(graph, Does.FREES, buffer.made, buffer)


def _find_replaced_results(graph: Graph, at: At) -> None:
    """After `y = y / 2`, nothing may be left that leads to the buffer which the replay fills."""
    for cell, store in list(graph.results.items()):
        output, now = store.after, at.frame.m.resolve(cell[0].cells.get(cell[1], ABSENT))
        if type(output) is not Tensor or type(now) is not Tensor or output.buffers[0] not in graph.written:
            continue
        old, new = output.buffers[0], now.buffers[0]
        is_later = old.born > graph.born and new.born > (graph.ended or 0)
        if is_later and new.made is not None and old in new.near_sources():
            del graph.results[cell]
            if old not in _alive(at) and not any(new in each.written for each in at.frame.m.graphs):
                graph.stores[cell] = store
                watch(graph, cell)
                note(graph, Does.STORES, store.at, cell, name=store.name)
                note(graph, Does.CHANGES, new.made, cell, name=store.name)


def _alive(at: At) -> set[Hashable]:
    m, scopes = at.frame.m, [each.scope for each in at.frame.stack()]
    return reachable([*scopes, *m.modules.values(), *m.escaped, *m.remembered.values(), m.context, m.process])
