"""Small pieces of English that messages share."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], limit: int = 3) -> str:
    """`a`, `a and b`, `a, b and c`, then `a, b and 5 more`."""
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def short(name: str) -> str:
    """A name without its path, unless the path is all that tells it apart."""
    return name if name.endswith("::<module>") else name.rpartition("::")[2]


def printable(text: str) -> str:
    """Text with control and direction characters spelt out, so that it can't drive a terminal or start a new line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
