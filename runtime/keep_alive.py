"""Holds a call's inputs until the GPU has read them. Their allocator knows nothing of the stream that does."""

from __future__ import annotations

import collections
import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import cupy

from runtime import device

#: A host that runs this far ahead of one stream waits for the oldest call, or a loop could fill the GPU with inputs.
MAX_HELD_BYTES = 2**30

#: An event that passes once the inputs have been read, the inputs, and their size in bytes.
_Hold: TypeAlias = tuple[cupy.cuda.Event, Sequence[Any], int]

#: The calls that may be unfinished, oldest first, by device and stream handle.
_holds: dict[tuple[int, int], collections.deque[_Hold]] = {}
_held_bytes: dict[tuple[int, int], int] = {}
#: By device. Making and destroying an event would show in a small call.
_spare_events: dict[int, list[cupy.cuda.Event]] = collections.defaultdict(list)
_lock = threading.RLock()


def keep_until_read(inputs: Sequence[Any], device_id: int, stream_handle: int) -> None:
    """Hold `inputs` until a later call finds that the stream has done all that is queued on it now."""
    release_finished()
    key, nbytes, overdue = (device_id, stream_handle), 0, []
    for each in inputs:
        nbytes += getattr(each, "nbytes", 0)
    with _lock:
        spare = _spare_events[device_id]
        hold = device.mark_stream(stream_handle, spare.pop() if spare else None), inputs, nbytes
        holds = _holds.get(key)
        if holds is None:
            _holds[key], _held_bytes[key] = collections.deque([hold]), nbytes
            return
        while _held_bytes[key] > MAX_HELD_BYTES and len(holds) > 1:
            overdue.append(_pop_oldest(key))
        holds.append(hold)
        _held_bytes[key] += nbytes
    if overdue:
        device.wait_for_mark(overdue[-1][0])


def release_finished() -> None:
    """Let go of the inputs that the GPU has read."""
    if not _holds:
        return
    finished = []  # Dropped once the lock is free, since a tensor's finalizer may run any code.
    with _lock:
        for key, holds in list(_holds.items()):
            while holds and device.has_passed(holds[0][0]):
                finished.append(_pop_oldest(key))
                _spare_events[key[0]].append(finished[-1][0])
            if not holds:
                del _holds[key], _held_bytes[key]


def _pop_oldest(key: tuple[int, int]) -> _Hold:
    hold = _holds[key].popleft()
    _held_bytes[key] -= hold[2]
    return hold
