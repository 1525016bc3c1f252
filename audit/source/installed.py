"""The packages of an environment: where their source is, and which version it is. Nothing here imports one."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from audit.facts import Distribution
from audit.names import IMPORT_ROOT, from_import_root
from audit.source.cache import Cache
from audit.source.mentions import changed_imports, registered_names

Stamps = dict[str, tuple[int, int]]
"""The time of the last change, and the size, of each file and folder that was looked at."""

_EXTENSIONS = (".so", ".pyd")
# How setuptools' and hatchling's import hooks for editable installs say where a package is.
_REDIRECT = re.compile(r"""(?:[{,]\s*|map_module\()['"](\w+)['"][:,]\s*['"]((?:/|\w:)[^'"]+)['"]""")
_DEFINITION = re.compile(rb"\n(?:class|def) (\w+)")
_BINDING = re.compile(rb"\n(?:class |def )?(\w+)(?:[(:]| =)")
_ARRAY_FIELD = re.compile(
    rb"""(?:self\.|register_buffer\(\s*["']|register_parameter\(\s*["'])(\w+)(?:["']| = (?:torch|nn|cupy|cp)\.)"""
)
_CLASS_KEYWORD = re.compile(rb"""\nclass \w+\([^)=]*= ?["'](\w+)["']""")


def stamp(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    # An installer may keep a file's modification time, but can't keep the time of its last change of status.
    return status.st_mtime_ns + status.st_ctime_ns, status.st_size


def are_current(stamps: Stamps) -> bool:
    return all(stamp(path) == then for path, then in stamps.items())


class Installed:
    """A location is a module's path without `.py`, or a package's folder, with its import root marked."""

    def __init__(self, folders: Sequence[str], cache: Cache) -> None:
        self.cache = cache
        """Shared between projects."""
        self.stamps: Stamps = {}
        self._folders = folders
        self._listings: dict[str, frozenset[str]] = {}
        self._indexes: dict[tuple[str, str], dict[str, list[str]]] = {}

    def locate(self, dotted: str) -> str | None:
        """Where a module is, if it has Python source. A namespace package may be spread over several roots."""
        tail = dotted.replace(".", "/")
        found = [each for root in self._roots(dotted) if self.exists(each := f"{root}{IMPORT_ROOT}{tail}")]
        return next((each for each in found if self.file_at(each)), found[0] if found else None)

    def is_compiled(self, dotted: str) -> bool:
        """Whether this module, or one that it is inside, is an extension."""
        parts = dotted.split(".")
        return any(
            entry.partition(".")[0] == name and entry.endswith(_EXTENSIONS)
            for root in self._roots(dotted)
            for depth, name in enumerate(parts)
            for entry in self.entries(posixpath.join(root, *parts[:depth]))
        )

    def has(self, dotted: str) -> bool:
        return self.locate(dotted) is not None or self.is_compiled(dotted)

    def exists(self, location: str) -> bool:
        folder, name = posixpath.split(location)
        entries = self.entries(folder)
        return f"{name}.py" in entries or (name in entries and bool(self.entries(location)))

    def file_at(self, location: str) -> str | None:
        folder, name = posixpath.split(location)
        if name in self.entries(folder) and "__init__.py" in self.entries(location):
            return f"{location}/__init__.py"
        return f"{location}.py" if f"{name}.py" in self.entries(folder) else None

    def entries(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            self.note(folder)
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except OSError:
                self._listings[folder] = frozenset()
        return self._listings[folder]

    def note(self, path: str) -> None:
        self.stamps[path] = stamp(path)

    def files_with(self, package: str, *words: bytes) -> list[str]:
        """The files of a top-level package whose text has any of the words."""
        found = self._index(package, f"{words}", lambda text: [""] * any(word in text for word in words))
        return self._paths(package, found.get("", []))

    def files_defining(self, package: str, name: str) -> list[str]:
        """Those that may define a name at their top level, or register something under it."""
        return self._paths(package, self._index(package, "definitions", _defined_names).get(name, []))

    def files_with_array_field(self, package: str, name: str) -> list[str]:
        """Those that set a field of that name to something which an array library makes."""
        index = self._index(package, "array fields", lambda text: map(bytes.decode, set(_ARRAY_FIELD.findall(text))))
        return self._paths(package, index.get(name, []))

    def is_changed_elsewhere(self, package: str, name: str) -> bool:
        """Whether a file may change a global of that name in another file."""
        return name in self._index(package, "changes", lambda text: changed_imports(text.decode(errors="replace")))

    def names_near(self, package: str, *words: bytes) -> list[str]:
        """The functions and classes whose text has any of the words."""

        def find(text: bytes) -> list[str]:
            parts = _DEFINITION.split(text) if any(word in text for word in words) else []
            return [
                name.decode()
                for name, body in zip(parts[1::2], parts[2::2], strict=True)
                if any(word in body for word in words)
            ]

        return sorted(self._index(package, f"near {words}", find))

    def text_of(self, path: str) -> str:
        self.note(path)
        return _text(path)

    def python_version(self) -> tuple[int, int]:
        found = next(filter(None, (re.search(r"python3\.(\d+)", folder) for folder in self._folders)), None)
        return 3, int(found[1]) if found else sys.version_info.minor

    def _paths(self, package: str, names: list[str]) -> list[str]:
        root = (self.locate(package) or "").removesuffix(package)
        return [root + name for name in names]

    def _index(self, package: str, subject: str, find: Callable[[bytes], Iterable[str]]) -> dict[str, list[str]]:
        """For each word that `find` gives for any file of a package, the files."""
        if (package, subject) not in self._indexes:
            location = self.locate(package)
            self._indexes[package, subject] = {} if location is None else self._search(location, subject, find)
        return self._indexes[package, subject]

    def _search(self, location: str, subject: str, find: Callable[[bytes], Iterable[str]]) -> dict[str, list[str]]:
        release = self.distribution(location)
        # An editable install changes without a new version.
        is_fixed = bool(release.version) and location.partition(IMPORT_ROOT)[0] in self._folders
        slot = f"index {release.name} {release.version} {from_import_root(location)} {subject}"
        if is_fixed and (stored := self.cache.get(slot, b"")):
            return msgspec.msgpack.decode(stored, type=dict[str, list[str]])
        index: dict[str, list[str]] = {}
        for path in self._files_under(location):
            if not is_fixed:
                self.note(path)
            with contextlib.suppress(OSError):
                for word in find(Path(path).read_bytes()):
                    index.setdefault(word, []).append(from_import_root(path))
        if is_fixed:
            self.cache.put(slot, b"", msgspec.msgpack.encode(index))
        return index

    def _files_under(self, location: str) -> Iterator[str]:
        if not os.path.isdir(location):
            yield f"{location}.py"
        for folder, folders, files in os.walk(location):
            folders[:] = sorted(name for name in folders if name.isidentifier() and name != "__pycache__")
            yield from (f"{folder.replace(os.sep, '/')}/{name}" for name in sorted(files) if name.endswith(".py"))

    def distribution(self, location: str) -> Distribution:
        """What a file or a location belongs to. With no metadata, that is its top-level package, of no version."""
        package = from_import_root(location).partition("/")[0].removesuffix(".py")
        if location.partition(IMPORT_ROOT)[0] not in self._roots(package):
            return Distribution(package, "")
        return self.release_of(package) or self._providers.get(package) or Distribution(package, "")

    def release_of(self, name: str) -> Distribution | None:
        """By the name that it is installed under."""
        return self._releases.get(_normalised(name), (None,))[0]

    @cached_property
    def _releases(self) -> dict[str, tuple[Distribution, str]]:
        found: dict[str, tuple[Distribution, str]] = {}
        for folder in self._folders:
            for entry in sorted(self.entries(folder)):
                stem, suffix = posixpath.splitext(entry)
                if suffix in (".dist-info", ".egg-info"):
                    name, version, *_ = *stem.split("-"), ""
                    release = Distribution(_normalised(name), version)
                    found.setdefault(release.name, (release, f"{folder}/{entry}"))
        return found

    @cached_property
    def _providers(self) -> dict[str, Distribution]:
        """For the packages that are imported by another name than they are installed under."""
        providers: dict[str, Distribution] = {}
        for release, folder in self._releases.values():
            for listing in ("top_level.txt", "RECORD"):
                for package in re.findall(r"(?m)^(\w+)(?:/|\.py,|$)", _text(f"{folder}/{listing}")):
                    providers.setdefault(package, release)
        return providers

    def _roots(self, dotted: str) -> list[str]:
        roots, redirects = self._search_path
        redirected = redirects.get(dotted.partition(".")[0])
        return [*roots, redirected] if redirected else roots

    @cached_property
    def _search_path(self) -> tuple[list[str], dict[str, str]]:
        """The import roots, and the root of each package that an editable install's hook redirects."""
        roots, redirects = list(self._folders), {}
        for folder in self._folders:
            for entry in sorted(self.entries(folder)):
                path = f"{folder}/{entry}"
                if entry.endswith(".pth"):
                    self.note(path)
                    lines = [line.strip() for line in _text(path).splitlines()]
                    listed = [line for line in lines if line and not line.startswith(("#", "import ", "import\t"))]
                    roots += [Path(os.path.normpath(Path(folder, line))).as_posix() for line in listed]
                elif entry.startswith(("__editable__", "_editable_impl_")) and entry.endswith(".py"):
                    self.note(path)
                    for package, target in _REDIRECT.findall(_text(path)):
                        source = Path(target.replace("\\\\", "/"))
                        source = source.parent if source.name == "__init__.py" else source
                        redirects[package] = source.parent.as_posix()
        return list(dict.fromkeys(roots)), redirects


def _defined_names(text: bytes) -> list[str]:
    registered = registered_names(text.decode(errors="replace")) if b"regist" in text else ()
    keywords = [name.lower() for name in _CLASS_KEYWORD.findall(text)]
    return sorted({name.decode() for name in (*_BINDING.findall(text), *keywords)}.union(registered))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
