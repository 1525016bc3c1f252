"""Finds the file behind an import, and records every input that the analysis reads."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from pathlib import Path
from threading import Event
from typing import Any, cast

import msgspec

from audit import catalogue
from audit.analysis.program import inputs
from audit.analysis.program.inputs import Input, query
from audit.analysis.program.memo import Reads
from audit.analysis.program.modules import Module
from audit.errors import Cancelled
from audit.facts import Problem
from audit.names import from_import_root, is_installed, path_matches
from audit.source.cache import digest
from audit.source.installed import Installed
from audit.source.store import Store


def _mentions_capture(source: bytes) -> bool:
    return any(word.encode() in source for word in catalogue.load().words["capture"])


class _RecordedEnvironment:
    """Stands in for `Installed`, and makes each call of one of its methods an input."""

    def __init__(self, installed: Installed, log: list[Hashable]) -> None:
        self._installed, self._log = installed, log

    def __getattr__(self, name: str) -> Callable[..., object]:
        method = cache(getattr(self._installed, name))

        def recorded(*arguments: str | bytes) -> object:
            self._log.append((inputs.ENVIRONMENT, name, *arguments))
            return method(*arguments)

        setattr(self, name, recorded)
        return recorded


class Project:
    """A location is a module's absolute path without `.py`, or a package's folder."""

    def __init__(self, folder: str, store: Store, cancelled: Event) -> None:
        self.reads = Reads(cancelled)
        self.installed = cast(Installed, _RecordedEnvironment(store.installed, self.reads.log))
        self.log = self.reads.log
        self.cached: dict[Hashable, Any] = {}
        self.modules: dict[str, Module | Problem] = {}
        """Those that have been read."""
        self._store = store
        self._folder = Path(folder).as_posix()
        self._files: dict[str, str] = {}
        self._packages: set[str] = set()
        self._folders: set[str] = set()
        for path in store.digests:
            location = self.absolute_path(path).removesuffix(".py")
            folder = posixpath.dirname(location)
            if location.endswith("/__init__"):
                self._packages.add(folder)
                self._files[folder] = path
            else:
                self._files.setdefault(location, path)
            while folder not in self._folders:
                self._folders.add(folder)
                folder = posixpath.dirname(folder)

    def absolute_path(self, path: str) -> str:
        return path if is_installed(path) else posixpath.normpath(posixpath.join(self._folder, path))

    @query
    def matching(self, pattern: str) -> list[str]:
        return [path for path in self._store.digests if path_matches(pattern, path)]

    @query
    def spelling(self, pattern: str, *words: str) -> list[str]:
        """The matching files whose text has all the words."""
        return [
            path for path in self.matching(pattern) if all(word.encode() in self._store.data(path) for word in words)
        ]

    def module(self, path: str) -> Module | None:
        self.log.append((inputs.FILE, path))
        found = self.load(path)
        return None if isinstance(found, Problem) else found

    def load(self, path: str) -> Module | Problem:
        """Not recorded."""
        if path not in self.modules:
            if self.reads.cancelled.is_set():
                raise Cancelled
            is_there = is_installed(path) or path in self._store.digests
            lowered = self._store.summary(path) if is_there else Problem(path, "no longer in the project")
            self.modules[path] = lowered if isinstance(lowered, Problem) else Module(path, lowered, self.log)
        return self.modules[path]

    def fingerprint(self, read: Input) -> bytes:
        """Equal in two runs only if the input is."""
        kind, subject = str(read[0]), str(read[1])
        if kind == inputs.ENVIRONMENT:
            return digest(msgspec.msgpack.encode(getattr(self.installed, subject)(*read[2:]), order="deterministic"))
        if kind not in inputs.PARTS_OF_FILES:
            return digest(msgspec.msgpack.encode(getattr(self, kind)(*read[1:]) if kind in _QUERIES else None))
        found = self.load(subject)
        if isinstance(found, Problem):
            return digest(msgspec.msgpack.encode(found))
        return inputs.PARSES if kind == inputs.FILE else found.fingerprint(read)

    def module_at(self, location: str) -> Module | None:
        path = self.file_at(location)
        return None if path is None else self.module(path)

    @query
    def file_at(self, location: str) -> str | None:
        return self.installed.file_at(location) if is_installed(location) else self._files.get(location)

    @query
    def exists(self, location: str) -> bool:
        if is_installed(location):
            return self.installed.exists(location)
        return location in self._files or location in self._folders

    @query
    def dotted(self, location: str) -> str:
        """The name by which a location is imported."""
        if is_installed(location):
            return from_import_root(location).replace("/", ".")
        top = location
        while (folder := posixpath.dirname(top)) in self._packages and folder != top:
            top = folder
        return location.removeprefix(posixpath.dirname(top)).strip("/").replace("/", ".")

    @query
    def is_about_capture(self, path: str) -> bool:
        """Whether the file's text begins a capture, or asks about one."""
        return _mentions_capture(self._store.data(path))

    @query
    def defining_near_capture(self, method: str, class_name: str) -> list[str]:
        """The files about capture that define the method and name the class, as one with an override does."""
        paths = self._methods_near_capture.get(method.encode(), ())
        return [path for path in paths if class_name.encode() in self._store.data(path)]

    @cached_property
    def _methods_near_capture(self) -> dict[bytes, list[str]]:
        found: dict[bytes, list[str]] = {}
        for path in filter(self.is_about_capture, self._store.digests):
            for name in set(re.findall(rb"(?m)^[ \t]+def (\w+)", self._store.data(path))):
                found.setdefault(name, []).append(path)
        return found

    @query
    def relative(self, importer: str, level: int, dotted: str) -> str | None:
        folder = self.absolute_path(importer)
        for _ in range(level):
            folder = posixpath.dirname(folder)
        location = posixpath.join(folder, *dotted.split(".")) if dotted else folder
        return location if self.exists(location) else None

    @query
    def absolute(self, importer: str, dotted: str) -> str | None:
        """Among the folders that could be on `sys.path`, the one nearest the importer wins."""
        top, _, rest = dotted.partition(".")
        if is_installed(importer):
            return None
        here = self.absolute_path(importer)
        tail = "/" + rest.replace(".", "/") if rest else ""
        found = [location for location in self._top_level.get(top, ()) if self.exists(location + tail)]
        if top in sys.stdlib_module_names:
            found = [each for each in found if each in self._files and each != here.removesuffix(".py")]
            is_beside = [posixpath.dirname(each) == posixpath.dirname(here) for each in found]
            # A package's own files know it by its name too, and that of Python's has no such module.
            found = [
                each
                for each, near in zip(found, is_beside, strict=True)
                if near or (tail and here.startswith(f"{each}/"))
            ]
        elif not found and self.exists(sibling := f"{posixpath.dirname(here)}/{top}{tail}"):
            return sibling
        elif not tail:
            # Any folder could be a namespace package, but a far one is more likely a namesake of something installed.
            found = [each for each in found if each in self._files or here.startswith(posixpath.dirname(each) + "/")]
        if not found:
            return None
        return max(found, key=lambda each: _nearness(each, here, self._files)) + tail

    def in_environment(self, dotted: str) -> str | None:
        return None if dotted.partition(".")[0] in sys.stdlib_module_names else self.installed.locate(dotted)

    @cached_property
    def _top_level(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for location in sorted(self._folders.union(self._files)):
            folder, name = posixpath.split(location)
            if folder not in self._packages or folder == self._folder:
                names.setdefault(name, []).append(location)
        return names

    @query
    def mentioning(self, key: str) -> list[tuple[str, str]]:
        """The files whose text has this mention, each with its detail."""
        return self._store.mentions.find(key)


_QUERIES = frozenset(name for name, member in vars(Project).items() if hasattr(member, "__wrapped__"))


def _nearness(location: str, importer: str, files: dict[str, str]) -> tuple[bool, bool, int, int]:
    folder = posixpath.dirname(location)
    shared = posixpath.commonpath([folder, importer])
    return location in files, shared == folder, len(shared), -len(location)
