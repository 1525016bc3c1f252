"""The inputs of an analysis, and how reading one is recorded."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

Input = tuple[Any, ...]
"""A kind and a file's path, then what names a definition in it; or the name of a query, then its arguments."""

FILE = "file"
"""Whether it is there and parses."""
MODULE = "module"
"""Its top level, and which definitions it has in which order."""
LAYOUT = "layout"
"""Where its tokens are."""
CLASS = "class"
SIGNATURE = "signature"
"""All of a function but its body."""
BODY = "body"
SPELLING = "word in bodies"
"""Which of its functions' bodies hold a word."""
ENVIRONMENT = "environment"
"""Followed by the name of a method of `Installed`, and its arguments."""
PARSES = b"parses"
"""The fingerprint of a file that does."""
PARTS_OF_FILES = frozenset({FILE, MODULE, LAYOUT, CLASS, SIGNATURE, BODY, SPELLING})
BY_PATHS_ALONE = frozenset({"matching", "file_at", "exists", "dotted", "relative", "absolute"})
"""The queries whose answers depend on which files there are, and not on what they hold."""


class Recorded(Protocol):
    log: list[Hashable]
    cached: dict[Hashable, Any]


R = TypeVar("R", bound=Recorded)


class table(Generic[R, T]):
    """A cached property, each use of which counts as reading its object. A plain one would count only the first."""

    def __init__(self, build: Callable[[R], T]) -> None:
        self._build = build
        self.__doc__ = build.__doc__

    def __get__(self, holder: R, _: object = None) -> T:
        log, value = holder.log, holder.cached.get(self)
        if value is None:
            mark = len(log)
            built = self._build(holder)
            # An object's fingerprint covers the definitions in it, but not their bodies.
            value = holder.cached[self] = built, (holder, *{each: None for each in log[mark:] if type(each) is tuple})
            del log[mark:]
        log += value[1]
        found: T = value[0]
        return found

    __call__ = __get__
    """For one that is a function of another module."""


def query(method: Callable[Concatenate[R, P], T]) -> Callable[Concatenate[R, P], T]:
    """A question about the whole project. Its answer is an input, which a later run checks by asking again."""
    name = method.__name__

    @functools.wraps(method)
    def recorded(holder: R, /, *arguments: P.args, **named: P.kwargs) -> T:
        key, log = (name, *arguments, *named.values()), holder.log
        if key not in holder.cached:
            mark = len(log)
            holder.cached[key] = method(holder, *arguments, **named)
            del log[mark:]
        log.append(key)
        answer: T = holder.cached[key]
        return answer

    return recorded
