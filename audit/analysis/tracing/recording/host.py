"""Host state that captured code reads or writes, and what later code does to it."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator

from audit.analysis.domain import values as abstract
from audit.analysis.tracing.graph import Graph, Load, Store
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import (
    ABSENT,
    CONTENTS,
    NO_ORIGINS,
    NONE,
    Bound,
    Buffer,
    Cell,
    Choice,
    Class,
    Dict,
    External,
    Function,
    Globals,
    Holder,
    Instance,
    Items,
    Known,
    List,
    Origins,
    Scope,
    Slice,
    Source,
    Tensor,
    Unknown,
    Value,
    is_exact,
    is_none,
    key_of,
    leaves,
    origins_of,
    with_origins,
)
from audit.analysis.tracing.heap.references import reachable
from audit.analysis.tracing.machine import At, Frame, Machine
from audit.analysis.tracing.recording import structure
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does
from audit.source import tree

_STATE = (Known, Unknown, Choice, Items, Slice, Tensor, Instance, List, Dict)
_CODE = (Function, Bound, Instance, External)


def loaded(frame: Frame, holder: Holder, key: Hashable, value: Value, node: tree.Spanned, name: str = "") -> Value:
    """Under capture, host data comes back marked with the cell that it was in."""
    m, cell = frame.m, (holder, key)
    graph = m.graph
    if not m.is_observing:
        return value
    if graph is None:
        for watcher in m.watched.get(cell, ()):
            if cell in watcher.stores and watcher.replays:
                note(watcher, Does.READS, At(frame, node), cell, name=spelling(node, key))
                value = with_origins(value, frozenset([cell]))
        return value
    if holder.born > graph.born:
        return value
    is_code = isinstance(value, _CODE) and _is_variable(holder, key)
    if not is_code and not isinstance(value, _STATE):
        return value
    if is_code and type(value) is not External:
        graph.callees.setdefault(value, set()).add(cell)
    elif is_code and not _is_operation(value):
        return value
    elif is_code:
        graph.frozen.setdefault(cell, At(frame, node))
    if cell not in graph.stores and cell not in graph.loads:
        # A model's own spelling would mean nothing to the program's author.
        name = name or (str(key) if frame.module.is_model and type(holder) is Instance else spelling(node, key))
        graph.loads[cell] = Load(value, name, At(frame, node))
    if cell in graph.loads and _is_member(value):
        graph.sources.setdefault(value, set()).add(cell)
    elif cell in graph.loads and type(value) is Tensor and frame.module.is_project and type(holder) in (Instance, Dict):
        graph.sources.setdefault(value, set()).add(structure.presence_of(cell))
    return with_origins(value, frozenset([cell])) if cell in graph.loads else value


def read_array(frame: Frame, array: Tensor, node: tree.Spanned) -> Origins:
    """Outside capture, the contents of a host array are used. Captured code may have changed them."""
    marked = [loaded(frame, each, CONTENTS, NONE, node) for each in array.buffers]
    return NO_ORIGINS.union(*map(origins_of, marked))


def in_place_of(
    frame: Frame, holder: Holder, key: Hashable, default: Value, node: tree.Spanned, *, is_miss: bool = False
) -> Value:
    """What stands in for a missing entry or attribute counts as having come from it.

    `is_miss` says that it only tells that there is none, as None does.
    """
    graph = frame.m.graph
    if graph is None or holder.born > graph.born:
        return default
    is_miss |= is_none(default)
    if is_miss:
        graph.unset.add((holder, key))
    if type(default) is Known and (frame.module.is_project or not is_miss):
        loaded(frame, holder, key, default, node, str(key))
    return with_origins(default, frozenset([(holder, key)]))


def counted(m: Machine, sequence: List, length: Value) -> Value:
    """The length of a list, as having come from its contents."""
    cell = sequence, CONTENTS
    if m.graph is None or cell not in m.graph.loads:
        return length
    m.graph.iterated.add(cell)
    return with_origins(length, frozenset([cell]))


def looked_in(m: Machine, sequence: List, item: Value, answer: Value) -> Value:
    """Whether a list or a set has an item, as having come from its contents."""
    cell = sequence, CONTENTS
    if m.graph is None or cell not in m.graph.loads:
        return answer
    m.graph.asked_for.setdefault(cell, set()).add(key_of(item))
    return with_origins(answer, frozenset([cell]))


def _is_member(value: Value) -> bool:
    return type(value) is Instance and "_name_" in value.cells


def sources(m: Machine, *values: Value) -> Origins:
    """Where captured code has read those that are members of an enumeration, or tensors that may be unset."""
    known = m.graph.sources if m.graph is not None else None
    return frozenset(cell for each in values for cell in known.get(each, ())) if known else NO_ORIGINS


def _is_variable(holder: Holder, key: Hashable) -> bool:
    """Not so a name that a module only defines or imports."""
    if type(holder) is Globals and holder.source is not None and holder.is_project:
        bindings = holder.source.bindings.get(str(key), ())
        return any(type(each) is not tree.Define and type(each) is not tree.Import for each in bindings)
    return type(holder) is Instance or type(holder) is Dict or type(holder) is Scope


def _is_operation(value: Value) -> bool:
    return type(value) is External and value.name.startswith(("torch.", "cupy."))


@contextlib.contextmanager
def unobserved(m: Machine) -> Iterator[None]:
    m.is_observing = False
    try:
        yield
    finally:
        m.is_observing = True


def spelling(node: tree.Spanned, key: Hashable) -> str:
    subject = node.callee.value if type(node) is tree.Call and type(node.callee) is tree.Attribute else node
    text = tree.sketch(subject) if isinstance(subject, tree.Name | tree.Attribute | tree.Subscript) else "..."
    return str(key) if "..." in text and key != CONTENTS else text


def write(frame: Frame, holder: Holder, key: Hashable, value: Value, node: tree.Spanned, name: str = "") -> None:
    m = frame.m
    if holder.born < m.oldest_written and type(holder) is not Scope:
        m.oldest_written = holder.born
    # A model's private state is not the program's.
    if m.graphs and not (frame.module.is_model and type(key) is str and key.startswith("_")):
        cell = holder, key
        if m.graph is not None and holder.born <= m.graph.born and m.is_recording():
            _store(m.graph, cell, value, At(frame, node), name or spelling(node, key))
        if m.graph is None and type(holder) in (Dict, Instance):
            _notice_other_name(m, cell, value, At(frame, node), name or spelling(node, key))
        if m.graph is None and type(holder) in (Dict, Instance) and (value is ABSENT) == (key in holder.cells):
            structure.notice_entry(m, holder, key, value, At(frame, node))
        if m.graph is None and type(holder) in (Instance, Class):
            structure.notice_patch(m, cell, name or spelling(node, key))
        for watcher in m.watched.get(cell, ()):
            structure.notice_unset(watcher, cell, value, At(frame, node), name or spelling(node, key))
            compare(watcher, cell, value, At(frame, node), name or spelling(node, key))
    m.trail.write(holder, key, value)


def put_back(frame: Frame, cell: Cell, value: Value, node: tree.Spanned) -> None:
    write(frame, *cell, value, node)
    for graph in frame.m.watched.get(cell, ()):
        note(graph, Does.RESTORES, At(frame, node), cell)


def _notice_other_name(m: Machine, cell: Cell, value: Value, at: At, name: str) -> None:
    """An input may have been put in a table after the capture. If that entry is rebound, it counts as the graph's."""
    before = cell[0].cells.get(cell[1])
    is_an_input = type(value) is Tensor and not m.watched.keys().isdisjoint(value.buffers)
    if type(before) is not Tensor or len(before.buffers) > 1 or is_an_input:
        return
    buffer = before.buffers[0]
    for graph in m.watched.get(buffer, ()):
        if (
            buffer in graph.read
            and buffer not in graph.written
            and cell not in graph.loads
            and cell not in graph.stores
        ):
            graph.loads[cell], graph.held[cell] = Load(before, name, at), frozenset([buffer])
            m.watched.setdefault(cell, []).append(graph)
            note(graph, Does.USES_BUFFER, graph.read[buffer], cell, name=name)


def _store(graph: Graph, cell: Cell, value: Value, at: At, name: str) -> None:
    if cell in graph.missed and type(value) is List and not getattr(value.cells[CONTENTS], "known", True):
        # The next eager call would find this list there, and add to it.
        value.born = graph.born
    store = graph.stores.get(cell)
    if store is None:
        store = graph.stores[cell] = Store(cell[0].cells.get(cell[1], ABSENT), name, at)
    store.count += not is_same(store.after, value)
    store.after, store.at = value, at
    store.accumulates |= cell in origins_of(value)


def compare(graph: Graph, cell: Cell, value: Value, at: At, name: str) -> None:
    """Say whether a cell that is being written still holds what the graph relies on."""
    if graph.cursors.get(cell) is at.frame and not graph.replays:
        note(graph, Does.KEYS, at, cell)
    value = at.frame.m.tests.resolve(value, graph.path)
    if cell in graph.stores:
        store = graph.stores[cell]
        # Dropping a reference to an output loses nothing, unless it is a gradient that a replay would not put back.
        is_dropped = is_none(value) and type(store.after) is not Known and type(cell[0]) is not Tensor
        # A later capture that sets it again resets nothing.
        differs = not is_same(store.after, value) and not is_dropped and at.frame.m.graph is None
        # Nor does a made-up eager call of the function from outside that was captured.
        differs &= at.frame.m.is_driven or not (_is_from_outside(value) and _is_from_outside(store.after))
    else:
        differs = _differs(graph, cell, graph.loads[cell].value, value, set())
    if differs and cell in graph.loads and (_fills_cache(graph, cell, at) or _is_the_graph(graph, cell, value)):
        return
    before = cell[0].cells.get(cell[1])
    grows = type(value) is Items and type(before) is Items and len(value.known + value.extra) > len(before.known)
    builds_on_it = grows or cell in origins_of(value)
    note(graph, Does.CHANGES if differs else Does.RESTORES, at, cell, builds_on_it, name=name)
    if differs and cell in graph.held:
        _lose(graph, cell, value)


def _is_from_outside(value: Value) -> bool:
    return all(type(each) is Unknown and each.source is Source.OUTSIDE for each in leaves(value))


def _is_the_graph(graph: Graph, cell: Cell, value: Value) -> bool:
    """As when the name of the captured function is given to the graph's `replay`."""
    holder = value.receiver if type(value) is Bound else value
    return cell not in graph.stores and type(holder) is Instance and graph in holder.cells.values()


def _fills_cache(graph: Graph, cell: Cell, at: At) -> bool:
    """The function that read it under capture sets it, on a path where it is not known to have been set all along."""
    if cell in graph.unset and at.runs(graph.ran):
        return True
    load = graph.loads[cell]
    reader, writer = load.at.frame.function, at.frame.function
    if reader is None or writer is None or reader.definition is not writer.definition or is_local(cell):
        return False
    m = at.frame.m
    was_emptied = any(each.subject == cell and each.does in (Does.CHANGES, Does.RESTORES) for each in graph.effects)
    if was_emptied or not _may_be_unset(m, m.resolve(cell[0].cells.get(cell[1], ABSENT))):
        return False
    # A graph that surely found it set, or surely went on without it, relies on that.
    return _may_be_unset(m, load.value) and not all(each is ABSENT or is_none(each) for each in leaves(load.value))


def _may_be_unset(m: Machine, value: Value) -> bool:
    return any(
        each is ABSENT or is_none(each) or (type(each) is Unknown and m.tests.has_compared(each, None))
        for each in leaves(value)
    )


def _lose(graph: Graph, cell: Cell, value: Value) -> None:
    """Only a copy into a buffer that the cell no longer leads to shows that the program knows of the change."""
    graph.lost[cell] = lost = graph.held[cell].difference(reachable([value])) or graph.held[cell]
    graph.refilled.clear()
    for buffer, (at, path) in graph.fed.items():
        if buffer in lost:
            note(graph, Does.REFILLS, at, cell, path=path)


def _differs(graph: Graph, cell: Cell, before: Value, after: Value, seen: set[Cell]) -> bool:
    if is_same(before, after) or (type(before) is Slice and key_of(before) == key_of(after)):
        return False
    if type(before) is Items and type(after) is Items:
        pairs = zip(before.known, after.known, strict=False)
        has_other_turns = cell in graph.iterated and len(before.known) != len(after.known)
        if cell in graph.asked_for and not any(cell in each for each in (graph.iterated, graph.held, graph.operands)):
            return structure.answers_otherwise(graph.asked_for[cell], before, after)
        return has_other_turns or any(_differs(graph, cell, *pair, seen) for pair in pairs)
    if cell in graph.frozen and cell in graph.callees.get(before, ()):
        is_other = any(structure.is_other_code(graph, before, each) for each in leaves(after))
        if type(before) is Function and type(after) is Function and before.scope and after.scope:
            return is_other or _holder_differs(graph, before.scope, after.scope, seen)
        if is_other or type(before) is not Instance:
            return is_other
    before = _storage(before)
    if type(before) is Tensor and (before.array.place != abstract.HOST or before.array.pinned):
        # The name of a buffer that is still kept elsewhere can be dropped, or given to something else.
        tensors = [_storage(each) for each in leaves(after) if type(each) is Tensor or type(each) is Unknown]
        used = [buffer for buffer in before.buffers if buffer in graph.read or buffer in graph.written]
        is_field = type(cell[0]) is Instance or type(cell[0]) is Dict
        if is_field and type(after) is Known and type(after.value) in (int, float):
            return any(each not in graph.written for each in used)
        return bool(used) and any(type(each) is not Tensor or _is_elsewhere(each, before) for each in tensors)
    if type(before) is Unknown and cell in graph.held:
        return not any(type(each) is Known for each in leaves(after))
    if isinstance(before, Holder) and type(before) is not Tensor and not (cell in graph.frozen and _is_member(before)):
        return any(_holder_differs(graph, before, each, seen) for each in leaves(after) if isinstance(each, Holder))
    return cell in graph.frozen or any((buffer, CONTENTS) in graph.frozen for buffer in getattr(before, "buffers", ()))


def _is_elsewhere(a: Tensor, b: Tensor) -> bool:
    return a.buffers != b.buffers or (a.offset != b.offset and is_exact((a.offset, b.offset)))


def _storage(value: Value) -> Value:
    """A parameter that has been moved keeps its identity, and has another tensor's memory."""
    data = value.cells.get("data") if type(value) is Tensor else None
    return data if type(data) is Tensor else value


def _holder_differs(graph: Graph, before: Holder, after: Holder, seen: set[Cell]) -> bool:
    for key in before.cells:
        if (cell := (before, key)) in graph.loads and cell not in seen and key in after.cells:
            seen.add(cell)
            if _differs(graph, cell, graph.loads[cell].value, after.cells[key], seen):
                return True
    return False


def reached_through(graph: Graph, cell: Cell, seen: set[Cell]) -> tuple[set[Buffer], set[Hashable]]:
    """The recorded buffers and the frozen values that captured code got to by way of a cell."""
    buffers: set[Buffer] = set()
    frozen: set[Hashable] = {cell} if cell in graph.frozen else set()
    pending = [graph.loads[cell].value]
    while pending:
        value = pending.pop()
        if type(value) is Unknown:
            value = graph.start.frame.m.remembered.get(value.token, value)
        if type(value) is Choice or type(value) is Items:
            pending += leaves(value) if type(value) is Choice else getattr(value, "known", ())
        elif isinstance(value, Holder):
            own = value.buffers if type(value) is Tensor else ()
            buffers.update(each for each in own if each in graph.read or each in graph.written)
            frozen.update(version for each in own if (version := (each, CONTENTS)) in graph.frozen)
            for key in value.cells:
                if (inner := (value, key)) in graph.loads and inner not in seen:
                    seen.add(inner)
                    frozen.update([inner] if inner in graph.frozen else [])
                    pending.append(graph.loads[inner].value)
    return buffers, frozen


def is_local(cell: Cell) -> bool:
    return type(cell[0]) is Scope
