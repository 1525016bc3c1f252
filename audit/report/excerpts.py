"""Pieces of source, for frames and routes."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from audit.contract.finding import Finding
from audit.facts import Place
from audit.source.text import UnreadableSource, read_source
from audit.wording import printable

_CALL_WIDTH = 70
_SPAN_WIDTH = 100
_CONTEXT_WIDTH = 80


class Frame(NamedTuple):
    """One line of source, as it is shown, and the columns to underline."""

    text: str
    start: int
    width: int


class Excerpts:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._files: dict[str, list[str]] = {}

    def frame(self, finding: Finding) -> Frame | None:
        line = "".join(self._lines(finding.path)[finding.line - 1 : finding.line]).rstrip()
        if not line:
            return None
        start = finding.column - 1
        end = finding.end_column - 1 if finding.end_line == finding.line else len(line)
        before, span, after = (
            printable(part.replace("\t", "    ")) for part in (line[:start], line[start:end], line[end:])
        )
        if len(before) > _CONTEXT_WIDTH:
            before = "..." + before[3 - _CONTEXT_WIDTH :]
        after = "" if len(span) > _SPAN_WIDTH else _clip(after, _CONTEXT_WIDTH)
        span = _clip(span, _SPAN_WIDTH)
        return Frame(before + span + after, _width(before), max(_width(span), 1))

    def step(self, place: Place) -> str:
        """One hop of a route, in words."""
        code = self._code(place)
        function = place.function.rpartition(".")[2]
        subject = "the module" if function == "<module>" else f"{function}()"
        return (
            f"{subject} {'calls' if code.endswith(')') else 'evaluates'} {_clip(code, _CALL_WIDTH)}"
            if code
            else subject
        )

    def _code(self, place: Place) -> str:
        lines = self._lines(place.path)[place.line - 1 : place.end_line]
        if not lines:
            return ""
        lines[-1] = lines[-1][: place.end_column - 1]
        lines[0] = lines[0][place.column - 1 :]
        joined = re.sub(r"(?<=[(\[{])\n|,?\n(?=[)\]}])", "", "\n".join(line.strip() for line in lines))
        return joined.replace("\n", " ")

    def _lines(self, path: str) -> list[str]:
        if path not in self._files:
            try:
                self._files[path] = read_source(self._folder / path).split("\n")
            except UnreadableSource:
                self._files[path] = []
        return self._files[path]


def _clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
