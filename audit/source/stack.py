"""Room for deep recursion."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def call_with_room(work: Callable[[], T]) -> T:
    """CPython keeps frames in blocks of 16 KiB, and maps and unmaps one each time that recursion crosses its edge.

    An outsized frame gets a block of twice its size, whose other half then holds all the frames below it.
    """
    return work()


call_with_room.__code__ = call_with_room.__code__.replace(co_stacksize=1 << 20)
