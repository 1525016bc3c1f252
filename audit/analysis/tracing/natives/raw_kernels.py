"""Reads from a kernel's CUDA source which of its arrays it reads and which it writes."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from audit.analysis.tracing.heap.objects import NONE, Arguments, Items, Value, text_of
from audit.analysis.tracing.machine import Frame, Native
from audit.source import tree

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_UPDATE = re.compile(r"\s*(?:[-+*/%&|^]=|<<=|>>=|\+\+|--)")
_ASSIGNMENT = re.compile(r"\s*=(?!=)")


class Access(NamedTuple):
    reads: bool
    writes: bool


def _closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for bracket in re.compile(r"[][(){}]").finditer(text, start):
        depth += 1 if bracket.group() in "[({" else -1
        if not depth:
            return bracket.end()
    return len(text)


@functools.lru_cache(maxsize=256)
def _accesses(source: str, name: str) -> tuple[Access, ...] | None:
    """One for each parameter. None if the kernel is not plainly there."""
    source = _COMMENT.sub(" ", source)
    header = re.search(rf"\bvoid\s+{re.escape(name.partition('<')[0])}\s*\(([^()<>]*)\)\s*\{{", source)
    if header is None:
        return None
    body = source[header.end() : _closing(source, header.end() - 1)]
    found = [_access(each, body) for each in header.group(1).split(",")]
    return None if None in found else tuple(filter(None, found))


def _access(parameter: str, body: str) -> Access | None:
    """None for a pointer that may be written under another name, or field by field."""
    words = re.findall(r"\w+", parameter)
    if "*" not in parameter or "const" in re.findall(r"\w+", parameter.partition("*")[0]) or not words:
        return Access(reads=True, writes=False)
    reads = writes = False
    for use in re.finditer(rf"(atomic\w+\(\s*&?\s*|&\s*)?\b{words[-1]}\b\s*", body):
        is_atomic, is_item = "atomic" in (use.group(1) or ""), body.startswith("[", use.end())
        if not is_atomic and (not is_item or (use.group(1) and body[use.start() - 1] != "&")):
            return None
        end = _closing(body, use.end()) if is_item else use.end()
        if body.startswith(".", end):
            return None
        is_assigned = not is_atomic and _ASSIGNMENT.match(body, end) is not None
        reads |= not is_assigned
        writes |= is_assigned or is_atomic or _UPDATE.match(body, end) is not None
    return Access(reads or not writes, writes)


def _sort_arguments(frame: Frame, arguments: Arguments, node: tree.Spanned) -> Value:
    """For the models: given a source, a name and a launch's arguments, those written and those read. Or None."""
    source, name, given = text_of(arguments.at(0)), text_of(arguments.at(1)), arguments.at(2)
    found = _accesses(source, name) if source and name else None
    if found is None or type(given) is not Items or given.extra or len(given.known) != len(found):
        return NONE
    pairs = list(zip(given.known, found, strict=True))
    written = tuple([each for each, access in pairs if access.writes])
    read = tuple([each for each, access in pairs if access.reads])
    return Items((Items(written), Items(read))) if written else NONE


NATIVES: dict[str, Native] = {"_tracing.sort_kernel_arguments": _sort_arguments}
