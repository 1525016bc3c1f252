"""All natives, by the dotted name or the catalogue role that they stand for."""

from __future__ import annotations

from audit.analysis.tracing.machine import Native
from audit.analysis.tracing.natives import (
    arrays,
    collections,
    environment,
    graphs,
    layers,
    numbers,
    objects,
    raw_kernels,
    types,
)


def natives() -> dict[str, Native]:
    tables = (arrays, collections, environment, graphs, layers, numbers, objects, raw_kernels, types)
    return {
        name if "." in name or ":" in name else f"builtins.{name}": native
        for table in tables
        for names, native in table.NATIVES.items()
        for name in names.split()
    }
