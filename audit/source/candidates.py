"""Narrows a glob of files to those that can hold a named definition, going by their text alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from audit.source.text import UnreadableSource, read_bytes

_CLASS = re.compile(rb"class (\w+)([^:]*)")
_DEFINED = re.compile(rb"(?:def|class)[\s\\]+([^\s(:]+)")
_OF_LIBRARIES = ("forward", "__call__")
"""A class may have these from a base that is not in the project."""


def defining(symbol: str, matching: Collection[str], project: Iterable[str], folder: Path) -> list[str]:
    """Those of `matching` that define the symbol, or name a class from which it may be inherited. All, if none does."""
    owner, _, member = symbol.rpartition(".")
    texts = {path: _text(folder / path) for path in matching}
    if owner != "*":
        found = [path for path, text in texts.items() if _defines(text, owner or member)]
    elif member in _OF_LIBRARIES:
        return list(matching)
    else:
        # What is inherited from a file of the glob is a match there, for every subclass.
        bases = _classes_with(member, [_text(folder / path) for path in project if path not in texts])
        found = [path for path, text in texts.items() if _defines(text, member) or any(base in text for base in bases)]
    return found or list(matching)


def _classes_with(member: str, texts: list[bytes]) -> set[bytes]:
    names = {name for text in texts if _defines(text, member) for name, _ in _CLASS.findall(text)}
    classes = [each for text in texts for each in _CLASS.findall(text)] if names else []
    while heirs := {name for name, bases in classes if not names.isdisjoint(re.findall(rb"\w+", bases))} - names:
        names |= heirs
    return names


def _defines(text: bytes, pattern: str) -> bool:
    """A file that can't be read is kept, so that it is reported."""
    words = [word.encode() for word in re.findall(r"\w+", re.sub(r"\[.*?\]|<.*?>", " ", pattern), re.ASCII)]
    names = b" ".join(_DEFINED.findall(text)) if all(word in text for word in words) else b""
    return not text or all(word in names for word in words)


def _text(path: Path) -> bytes:
    try:
        return read_bytes(path) or b"\n"
    except UnreadableSource:
        return b""
