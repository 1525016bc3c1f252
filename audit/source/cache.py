"""A disposable cache of plain data. Whatever is missing, damaged, outdated or unwritable is simply a miss."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import platformdirs

_DIGEST_SIZE = 16
Memory = dict[str, tuple[bytes, bytes]]
"""The key and the value in each slot."""


def digest(*parts: bytes) -> bytes:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(len(part).to_bytes(8))
        hasher.update(part)
    return hasher.digest()[:_DIGEST_SIZE]


@functools.cache
def auditor_digest() -> bytes:
    """Changes with the auditor's code, its catalogue, the Python that runs it and the LibCST that parses for it."""
    found = os.walk(Path(__file__).parents[1])
    files = sorted(
        Path(folder, name) for folder, _, names in found for name in names if name.endswith((".py", ".toml"))
    )
    # Not its time of installation, which would make a cache that CI restores useless.
    if (libcst := find_spec("libcst")) and libcst.origin:
        files += Path(libcst.origin).parent.glob("_version.py")
    return digest(sys.version.encode(), *(file.read_bytes() for file in files))


def user_folder() -> Path:
    """For what is learnt of installed packages, which projects share."""
    return platformdirs.user_cache_path("capture-audit", appauthor=False)


class Cache:
    """Each slot holds one value and the key it was made for, so the folder does not grow with every edit."""

    def __init__(self, folder: Path | None, memory: Memory | None = None, *, read_only: bool = False) -> None:
        """With `memory`, new values go there and the folder is only read."""
        self._folder = folder
        self._memory = memory
        self._prepared = False
        self.written_folder = folder if memory is None and not read_only else None
        self.enabled = folder is not None or memory is not None

    def get(self, slot: str, key: bytes) -> bytes | None:
        if self._memory is not None and (kept := self._memory.get(slot)) and kept[0] == key:
            return kept[1]
        if self._folder is None:
            return None
        try:
            with open(self._folder / slot_file(slot), "rb", buffering=0) as file:
                seal, value = file.read(_DIGEST_SIZE), file.read()
        except OSError:
            return None
        return value if seal == _seal(key, value) else None

    def put(self, slot: str, key: bytes, value: bytes) -> None:
        if self._memory is not None:
            self._memory[slot] = key, value
        elif self.written_folder is not None:
            self._store(slot, key, value)

    def flush(self, more: Memory) -> None:
        """Move what is in memory to the folder, with these slots."""
        if self._folder is not None and self._memory is not None:
            for slot, (key, value) in (self._memory | more).items():
                self._store(slot, key, value)
            self._memory.clear()

    def _store(self, slot: str, key: bytes, value: bytes) -> None:
        if self._folder is not None:
            with contextlib.suppress(OSError):
                self._write(self._folder, slot_file(slot), _seal(key, value), value)

    def _write(self, folder: Path, name: str, *parts: bytes) -> None:
        if not self._prepared:
            self._prepared = True
            folder.mkdir(parents=True, exist_ok=True)
            self._write(folder, ".gitignore", b"*\n")
        handle, temporary = tempfile.mkstemp(dir=folder)
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines(parts)
            os.replace(temporary, folder / name)
        except BaseException:
            os.unlink(temporary)
            raise


def slot_file(slot: str) -> str:
    return digest(os.fsencode(slot)).hex()


def _seal(key: bytes, value: bytes) -> bytes:
    return digest(auditor_digest(), key, value)
