"""Tells whether a site belongs to filling a cache, so that an earlier call would have taken it out of the capture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from audit.analysis.tracing.graph import Graph
from audit.analysis.tracing.heap.objects import ABSENT, Buffer, Known, Tensor, leaves
from audit.analysis.tracing.machine import At
from audit.source import tree


def fills_cache(graph: Graph, site: At) -> bool:
    """It is under a test, beside a write to something older than the capture that was not set."""
    for (holder, _), store in graph.stores.items():
        # A variable of the call that sets it is gone by the next, and a backward pass sets gradients every time.
        # A host array always had contents, though none are noted until it is written.
        if holder is store.at.frame.scope or type(holder) in (Tensor, Buffer):
            continue
        if any(each is ABSENT or (type(each) is Known and not each.value) for each in leaves(store.before)):
            writes = {step.frame: step.node for step in store.at.calls()}
            for frame, node in site.calls():
                is_shared = frame in writes and (frame.began > graph.born or not frame.module.is_model)
                body = frame.function.definition.body if frame.function and is_shared else []
                for block in _under_tests(body):
                    inside = {id(each) for each in tree.walk(list(block))}
                    if id(node) in inside and id(writes[frame]) in inside:
                        return True
    return False


def _under_tests(block: Sequence[tree.Stmt]) -> Iterator[Sequence[tree.Stmt]]:
    """The arms of each `if`, and what follows one that returns."""
    for position, statement in enumerate(block):
        for inner in tree.blocks(statement):
            if type(statement) is tree.If:
                yield inner
                yield from [block[position + 1 :]] if inner and type(inner[-1]) is tree.Return else []
            yield from _under_tests(inner)
