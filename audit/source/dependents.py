"""Which files a change to some others may affect, by a search of their text.

It may name too many, which only costs time: the analysis then says which of them really read the changed files.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from audit.source.imports import imported_words, read_or_nothing
from audit.source.mentions import METHOD, OPERATOR, STORED, find_mentions

# Up to this many names are looked for as plain text before a file's imports are parsed.
_FEW = 32
_DEFINITION = re.compile(rb"(?:class|def)[ \t]+(\w+)|\n(\w+)[ \t]*[=:]")
_FUNCTION = re.compile(rb"def (\w+)\(")
_ATTRIBUTE = re.compile(rb"\.\w+")
_METHOD_CALL = re.compile(rb"\.\w+\(")
_PAIR = re.compile(rb"\b(?=(\w+\.\w+))")
_EVERYDAY = frozenset({"forward", *dir(dict), *dir(list), *dir(set), *dir(str)})


def dependents(
    folder: Path, changed: Iterable[str], paths: Iterable[str], configured: Callable[[set[str]], set[str]]
) -> set[str]:
    """The changed files, those that import them, and those that they reach into, each in turn.

    `configured` gives the files that the allowlist connects to some others.
    """
    search = _Search(folder, paths)
    found, latest = set[str](), set(changed)
    while latest:
        found |= latest
        if len(found) > max(len(search.sources) // 2, _FEW):
            return found.union(search.sources)
        latest = (search.importers(latest) | search.reached_into(latest) | configured(latest)) - found
    return found


class _Search:
    def __init__(self, folder: Path, paths: Iterable[str]) -> None:
        self._folder = folder
        self.sources = {path: read_or_nothing(folder / path) for path in paths}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self.sources:
            self._by_name[self._name(path)].append(path)
        self._words: dict[str, set[str]] = {}
        self._visible: set[str] = set()
        self._unexplored: set[str] = set()
        self._used: set[str] = set()
        self._stored: set[str] = set()
        self._methods: set[str] = set()
        self._operators: set[str] = set()

    def importers(self, files: set[str]) -> set[str]:
        names = set(map(self._name, files))
        spellings = [name.encode() for name in names] if len(names) <= _FEW else [b""]
        found = {
            path
            for path, source in self.sources.items()
            if any(each in source for each in spellings) and not names.isdisjoint(self._imported(path))
        }
        # A package's modules import it without naming it. And after `import package`, its modules are attributes.
        packages, used = [], []
        for file in files:
            package, _, name = file.rpartition("/")
            if name == "__init__.py":
                packages.append(package)
            elif package:
                used.append(f"{package.rpartition('/')[2]}.{self._name(file)}".encode())
        inside = {path for path in self.sources if path.startswith(tuple(packages))}
        return found | inside | self._spelling(used, _PAIR.findall)

    def _spelling(self, words: list[bytes], find: Callable[[bytes], Iterable[bytes]]) -> set[str]:
        """The files that have one of the words. `find` gives all such words of a text, which is faster for many."""
        if len(words) <= _FEW:
            return {path for path, source in self.sources.items() if any(word in source for word in words)}
        wanted = set(words)
        return {path for path, source in self.sources.items() if not wanted.isdisjoint(find(source))}

    def reached_into(self, files: set[str]) -> set[str]:
        """Files whose classes, functions, flags or operators these extend, call or set."""
        for file in files:
            for key, _ in find_mentions(self.sources.get(file, b"").decode(errors="replace")):
                kind, name = key[: key.index(":") + 1], key.rpartition(":")[2]
                names = {METHOD: self._methods, OPERATOR: self._operators, STORED: self._stored}.get(kind, self._used)
                names.add(name)
        self._unexplored |= files
        visible = self._visible_files()
        # A mention with no name, such as a hook or a computed base, could be about anything in sight.
        if "" in self._used | self._stored:
            return visible | self._callers()
        used, stored = ({name.encode() for name in names} for names in (self._used, self._stored))
        return self._callers().union(
            path
            for path in visible - files
            if not used.isdisjoint(chain(*_DEFINITION.findall(b"\n" + (source := self.sources.get(path, b"")))))
            or any(name in source for name in stored)
        )

    def _callers(self) -> set[str]:
        """An operator is found by its name alone, and so is a method that only one family of classes has."""
        names = {name for name in self._methods - _EVERYDAY if not name.startswith("__")}
        if names:
            strangers = (self.sources[path] for path in self.sources.keys() - self._visible_files())
            names -= {name.decode() for source in strangers for name in _FUNCTION.findall(source)}
        operators = self._spelling([f".{name}".encode() for name in self._operators], _ATTRIBUTE.findall)
        methods = self._spelling([f".{name}(".encode() for name in names], _METHOD_CALL.findall)
        return methods | {path for path in operators if b"ops" in self.sources[path]}

    def _visible_files(self) -> set[str]:
        """All that the files found so far import, at any depth."""
        while self._unexplored:
            path = self._unexplored.pop()
            self._visible.add(path)
            imported = {file for word in self._imported(path) for file in self._by_name.get(word, ())}
            package = f"{path.rpartition('/')[0]}/__init__.py"
            self._unexplored |= imported.union([package] if package in self.sources else []) - self._visible
        return self._visible

    def _imported(self, path: str) -> set[str]:
        if path not in self._words:
            self._words[path] = imported_words(self.sources.get(path, b""))
        return self._words[path]

    def _name(self, path: str) -> str:
        file = self._folder / path
        return file.parent.name if file.stem == "__init__" else file.stem
