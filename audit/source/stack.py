"""Room for deep recursion."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

# The interpreter recurses as deep as the audited code's calls go.
_STACK_BYTES = 1 << 29
_RECURSION_LIMIT = 200_000
_one_at_a_time = threading.Lock()


def call_with_room(work: Callable[[], T]) -> T:
    """CPython keeps frames in blocks of 16 KiB, and maps and unmaps one each time that recursion crosses its edge.

    An outsized frame gets a block of twice its size, whose other half then holds all the frames below it.
    """
    return work()


call_with_room.__code__ = call_with_room.__code__.replace(co_stacksize=1 << 20)


@contextlib.contextmanager
def collecting_its_garbage() -> Iterator[None]:
    """For work that leaves cycles behind while the collector is off. Only what it makes is looked at."""
    gc.freeze()
    try:
        yield
        gc.collect(0)
    finally:
        gc.unfreeze()


def call_with_deep_stack(work: Callable[[], T]) -> T:
    """Changes settings of the whole process while it runs, so it is for the auditor's own processes only."""
    finished: list[T | BaseException] = []

    def run() -> None:
        try:
            finished.append(call_with_room(work))
        except BaseException as error:
            finished.append(error)

    with _one_at_a_time:
        limit, stack, collecting = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES), gc.isenabled()
        sys.setrecursionlimit(_RECURSION_LIMIT)
        # Nearly everything that the analysis makes stays alive, so collecting only costs time.
        gc.disable()
        # The threads that feed the parsers must not wait long for this one.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(0.001)
        try:
            thread = threading.Thread(target=run, daemon=True)
            thread.start()
            thread.join()
        finally:
            threading.stack_size(stack)
            sys.setswitchinterval(interval)
            if collecting:
                gc.enable()
        sys.setrecursionlimit(limit)
    if isinstance(finished[0], BaseException):
        raise finished[0]
    return finished[0]
