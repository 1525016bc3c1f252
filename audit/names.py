"""Names of the form `path::Qualified.name`."""

from __future__ import annotations

from fnmatch import fnmatchcase


def matches(pattern: str, name: str) -> bool:
    """Whether a glob covers a name. A `*` crosses folders and dots, but never the `::`."""
    path_pattern, _, symbol_pattern = pattern.rpartition("::")
    path, _, symbol = name.rpartition("::")
    return fnmatchcase(symbol, symbol_pattern) and path_matches(path_pattern, path)


def path_matches(pattern: str, path: str) -> bool:
    # `**/` also stands for no folder at all, and a path such as `[id].py` stands for itself.
    return pattern == path or fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))
