"""Device scratch memory that outlives a call, so that a warm call allocates none."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runtime.counters import totals

if TYPE_CHECKING:
    import cupy

ALIGNMENT = 256


class Workspace:
    """A buffer that only grows. It serves one stream at a time, and kernels on that stream take turns with it."""

    def __init__(self) -> None:
        self._buffer: cupy.ndarray | None = None
        self._capacity = 0

    def reserve(self, nbytes: int) -> cupy.ndarray:
        """At least `nbytes` of uint8. Growing gives a new array, so a graph must hold the one that it recorded."""
        counters = totals()
        counters.workspace_bytes += nbytes
        if self._buffer is None or self._capacity < nbytes:
            import cupy

            self.release()  # First, so that the old and the new buffer never have to fit together.
            self._buffer = cupy.empty(nbytes, cupy.uint8)
            self._capacity = nbytes
            counters.workspace_allocations += 1
        return self._buffer

    def release(self) -> None:
        self._buffer = None
        self._capacity = 0


class Layout:
    """Hands out aligned offsets into a workspace."""

    def __init__(self) -> None:
        self.nbytes = 0

    def add(self, nbytes: int) -> int:
        offset = self.nbytes
        self.nbytes += -(-nbytes // ALIGNMENT) * ALIGNMENT
        return offset
