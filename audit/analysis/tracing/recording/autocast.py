"""Autocast converts a weight once in a block. After a warm-up in that block, a graph reads only the copy."""

from __future__ import annotations

from collections.abc import Sequence

from audit.analysis.tracing.heap.objects import NONE, TRUE, Buffer, Instance, Tensor, text_of
from audit.analysis.tracing.machine import At, Machine


def as_read(at: At, reads: Sequence[Tensor], writes: Sequence[Tensor]) -> Sequence[Tensor]:
    m = at.frame.m
    casts = m.context.cells.get("autocast")
    if type(casts) is not Instance or text_of(m.context.cells.get("no grad", NONE)) == "inference":
        return reads
    converting = m.index.words("autocast_converts")
    if not any(word in converting for each in writes for word in each.buffers[0].api.split(".")):
        return reads
    copies, weights = m.casts.setdefault(casts, {}), [each for each in reads if _is_cached(m, each)]
    if m.graph is not None:
        return [copies.get(each.buffers, each) if each in weights else each for each in reads]
    for weight in (each for each in weights if each.buffers not in copies):
        buffer = Buffer(m.trail.tick(), "torch.autocast", at, weight.buffers)
        buffer.converted = True
        copies[weight.buffers] = Tensor(m.trail.tick(), weight.array, (buffer,), weight.extent)
        m.escaped.append(copies[weight.buffers])
    return reads


def _is_cached(m: Machine, tensor: Tensor) -> bool:
    parameter = m.stored_weights.get(tensor)
    is_trained = parameter is not None and getattr(parameter.cells.get("requires_grad", TRUE), "value", False)
    return bool(is_trained) and not tensor.dtype.endswith(("float16", "half"))
