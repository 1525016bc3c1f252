"""Names of the form `path::Qualified.name`."""

from __future__ import annotations

from fnmatch import fnmatchcase

IMPORT_ROOT = "/./"
"""Marks, in the absolute path of an installed file, where its name starts. The path still opens the file."""


def is_installed(path: str) -> bool:
    return IMPORT_ROOT in path


def from_import_root(path: str) -> str:
    """The path that names use: the same on every machine."""
    return path.rpartition(IMPORT_ROOT)[2]


def matches(pattern: str, name: str) -> bool:
    """Whether a glob covers a name. A `*` crosses folders and dots, but never the `::`."""
    path_pattern, _, symbol_pattern = pattern.rpartition("::")
    path, _, symbol = name.rpartition("::")
    return fnmatchcase(symbol, symbol_pattern) and path_matches(path_pattern, path)


def names_definition(pattern: str, name: str) -> bool:
    """Whether a pattern names something of the project's (`path::name`) or of a library's (dotted)."""
    if "::" in pattern:
        return "::" in name and matches(pattern, name)
    return fnmatchcase(name, pattern)


def path_matches(pattern: str, path: str) -> bool:
    # `**/` also stands for no folder at all, and a path such as `[id].py` stands for itself.
    return pattern == path or fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    is_named = name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"
    return is_named or "tests" in folders or "test" in folders
