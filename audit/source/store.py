"""The project's files as they were when the run began, and their summaries, parsed on demand."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import msgspec

from audit.errors import Cancelled
from audit.facts import Problem
from audit.names import from_import_root, is_installed
from audit.source import parser_pool, tree
from audit.source.cache import Cache, digest
from audit.source.installed import Installed
from audit.source.mention_index import MentionIndex, Mentions
from audit.source.mentions import find_mentions
from audit.source.parser_pool import Parsed
from audit.source.text import UnreadableSource, decode, read_bytes

# Below this much source, starting a second worker costs more than it saves.
_BYTES_PER_WORKER = 200_000


class Store:
    def __init__(
        self, folder: Path, paths: Iterable[str], cache: Cache, overlay: Mapping[str, str], installed: Installed
    ) -> None:
        self.installed = installed
        self._cache = cache
        self._data: dict[str, bytes] = {}
        self._overlay = overlay
        self._parsed: dict[str, Parsed] = {}
        self._pool: ThreadPoolExecutor | None = None
        self.shared: Cache | None = None
        """Where other processes of the same run keep what they parse."""
        self._abandoned = False
        self._ahead: dict[str, Future[None]] = {}
        self.digests: dict[str, bytes] = {}
        self.patches = {path: digest(text.encode()) for path, text in overlay.items() if is_installed(path)}
        """The digest of each installed file that the overlay replaces."""
        self.repeatable = True
        """False once a worker has died, which may not happen next time."""
        for path in paths:
            try:
                self._data[path] = overlay[path].encode() if path in overlay else read_bytes(folder / path)
                self.digests[path] = digest(self._data[path])
            except UnreadableSource as error:
                self._parsed[path] = Parsed(error=str(error))
                self.digests[path] = digest(b"unreadable", str(error).encode())

    def data(self, path: str) -> bytes:
        return self._data.get(path, b"")

    @cached_property
    def usual_library(self) -> str:
        """The array library of files that import neither."""
        uses = {word: sum(word in data for data in self._data.values()) for word in (b"import torch", b"cupy")}
        return "cupy" if uses[b"cupy"] > uses[b"import torch"] else "torch"

    @contextlib.contextmanager
    def parsing_ahead(self, paths: Sequence[str], jobs: int) -> Iterator[None]:
        """Parse these in the background, in order, while the caller analyses the ones that are done."""
        missing = [path for path in paths if not self._recall(path)]
        worthwhile = 1 + sum(len(self._data[path]) for path in missing) // _BYTES_PER_WORKER
        pool = self._pool = ThreadPoolExecutor(min(jobs, worthwhile))
        try:
            self._ahead = {path: pool.submit(self._obtain, path) for path in missing}
            yield
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @contextlib.contextmanager
    def sharing_parses(self) -> Iterator[Path]:
        """A cache folder for other processes, from which this store takes what they parse, and which it adds to."""
        if self._cache.written_folder is not None:
            yield self._cache.written_folder
            return
        with tempfile.TemporaryDirectory(prefix="capture-audit-") as scratch:
            shared = self.shared = Cache(Path(scratch))
            try:
                yield Path(scratch)
            finally:
                self.shared = None
                for path, key in self.digests.items() if self._cache.enabled else ():
                    if stored := shared.get(f"summary {path}", key):
                        self._cache.put(f"summary {path}", key, stored)

    def abandon(self) -> None:
        """From another thread: stop parsing, and end the analysis when it next asks for a file."""
        self._abandoned = True
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def summary(self, path: str) -> tree.Lowered | Problem:
        if self._abandoned:
            raise Cancelled
        if is_installed(path):
            self._parsed[path] = self._parse_installed(path)
        elif (ahead := self._ahead.pop(path, None)) is not None and not ahead.cancel():
            ahead.result()
        else:
            self._obtain(path)
        parsed = self._parsed.pop(path)
        return Problem(path, parsed.error, parsed.line) if parsed.error else tree.decode_lowered(parsed.summary)

    @cached_property
    def mentions(self) -> MentionIndex:
        stored = self._cache.get("mentions", b"")
        index = msgspec.msgpack.decode(stored, type=MentionIndex) if stored else MentionIndex()
        if index.update(self.digests, self._search) and self._cache.enabled:
            self._cache.put("mentions", b"", msgspec.msgpack.encode(index))
        return index

    def _search(self, path: str) -> Mentions:
        try:
            return find_mentions(self._text(path)) if path in self._data else []
        except UnreadableSource:
            return []

    def _text(self, path: str) -> str:
        return self._overlay[path] if path in self._overlay else decode(self._data[path])

    def _recall(self, path: str) -> bool:
        for cache in filter(None, (self._cache, self.shared)):
            if path not in self._parsed and (stored := cache.get(f"summary {path}", self.digests[path])):
                self._parsed[path] = msgspec.msgpack.decode(stored, type=Parsed)
        return path in self._parsed

    def _obtain(self, path: str) -> None:
        if not self._recall(path):
            self._parse(path)

    def _parse_installed(self, path: str) -> Parsed:
        self.installed.note(path)
        try:
            data = self._overlay[path].encode() if path in self._overlay else read_bytes(Path(path))
            release, cache = self.installed.distribution(path), self.installed.cache
            slot, key = f"summary {release.name} {release.version} {from_import_root(path)}", digest(data)
            if stored := cache.get(slot, key):
                return msgspec.msgpack.decode(stored, type=Parsed)
            parsed, repeatable = parser_pool.parse(self._overlay.get(path) or decode(data))
        except UnreadableSource as error:
            return Parsed(error=str(error))
        self.repeatable &= repeatable
        if repeatable and path not in self._overlay:
            cache.put(slot, key, tree.encode(parsed))
        return parsed

    def _parse(self, path: str) -> None:
        try:
            parsed, repeatable = parser_pool.parse(self._text(path))
        except UnreadableSource as error:
            parsed, repeatable = Parsed(error=str(error)), True
        self._parsed[path] = parsed
        if repeatable:
            for cache in filter(None, (self._cache, self.shared)):
                cache.put(f"summary {path}", self.digests[path], tree.encode(parsed))
        else:
            self.repeatable = False
