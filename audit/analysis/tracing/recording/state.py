"""State that captured code moves on by rebinding it. No replay does that again, wherever the replays are."""

from __future__ import annotations

from audit.analysis.domain import values as abstract
from audit.analysis.inference import advancing
from audit.analysis.tracing.graph import Graph, Store
from audit.analysis.tracing.heap.merging import is_same
from audit.analysis.tracing.heap.objects import (
    Buffer,
    Choice,
    Class,
    Dict,
    Globals,
    Instance,
    Items,
    Known,
    Tensor,
    Unknown,
    Value,
    leaves,
)
from audit.analysis.tracing.recording.effects import note
from audit.facts import Does

_NUMBERS = (abstract.INT, abstract.FLOAT)


def list_advanced(graph: Graph) -> None:
    """For a graph whose replays are out of sight. An argument's attributes are no state: it may be new each time."""
    for cell, store in graph.stores.items():
        is_state = isinstance(cell[0], Instance | Class | Globals | Dict) and cell in graph.loads
        if not is_state or not store.at.frame.module.is_project:
            continue
        if (old := _left_behind(graph, store)) is not None and _happens_on_each_call(graph, store):
            note(graph, Does.CARRIES, store.at, cell, name=store.name)
            note(graph, Does.USES_BUFFER, graph.read[old], cell, name=store.name)
        elif cell in graph.operands and _counts(store) and _happens_on_each_call(graph, store):
            note(graph, Does.ACCUMULATES, store.at, cell, name=store.name)
            note(graph, Does.READS, graph.operands[cell], cell, name=store.name)


def _parts(value: Value) -> list[Value]:
    inner = value.known if type(value) is Items else leaves(value) if type(value) is Choice else None
    return [value] if inner is None else [part for each in inner for part in _parts(each)]


def _buffers(value: Value) -> list[Buffer]:
    return [buffer for each in _parts(value) if type(each) is Tensor for buffer in each.buffers]


def _left_behind(graph: Graph, store: Store) -> Buffer | None:
    """A buffer of the program's own that the graph reads and never writes, and that the name no longer leads to."""
    m, new = graph.start.frame.m, _buffers(store.after)
    unknown = m.tests.with_sources([each.token for each in _parts(store.after) if type(each) is Unknown])
    is_from_a_layer = not graph.presumed_results.isdisjoint(unknown)
    for old in (each for each in _buffers(store.before) if each in graph.read and each.made is not None):
        is_written = old in graph.written and id(graph.written[old].node) not in graph.presumed
        is_kept = any(each is old or (each.is_copy and each.parents[:1] == (old,)) for each in new)
        if (new or is_from_a_layer) and not is_written and not is_kept:
            return old
    return None


def _counts(store: Store) -> bool:
    is_number = any(
        type(each.value) in (int, float) if type(each) is Known else getattr(each, "kind", None) in _NUMBERS
        for each in leaves(store.before)
    )
    function = store.at.frame.function
    has_moved = is_number and store.accumulates and not is_same(store.before, store.after)
    return has_moved and function is not None and advancing.counts(function.definition, store.at.node)


def _happens_on_each_call(graph: Graph, store: Store) -> bool:
    state = {key for _, key in graph.stores if type(key) is str}
    for frame, node in store.at.steps():
        settling = advancing.settling(frame.function.definition.body, state) if frame.function else ()
        if any(getattr(each, "start", None) == node.start for each in settling):
            return False
    return True
