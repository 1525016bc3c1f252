"""Parses text in worker processes, and knows which file a dead one was holding."""

from __future__ import annotations

import atexit
import contextlib
import subprocess
import sys
from pathlib import Path
from typing import IO

import msgspec

TOO_DEEP = "nested too deeply: the limits are 2,000 terms or `elif`s in a row, and about 500 levels"
_START = "import sys; sys.path.insert(0, sys.argv[1]); from audit.source.worker import serve; serve()"


class Parsed(msgspec.Struct, array_like=True, frozen=True):
    summary: bytes = b""
    error: str = ""
    line: int = 0


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes | None:
    header = stream.read(8)
    size = int.from_bytes(header)
    message = stream.read(size)
    return message if len(header) == 8 and len(message) == size else None


class _Worker:
    def __init__(self) -> None:
        # -P keeps the audited project, which is the working directory, off the worker's import path.
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2])]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def parse(self, text: str) -> Parsed | None:
        assert self.process.stdin is not None and self.process.stdout is not None
        with contextlib.suppress(OSError):
            send(self.process.stdin, text.encode(errors="replace"))
        reply = receive(self.process.stdout)
        return None if reply is None else msgspec.msgpack.decode(reply, type=Parsed)

    def stop(self) -> int:
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.communicate()
        return self.process.wait()


# Starting a worker costs a quarter of a second, so they outlive one run.
_idle: list[_Worker] = []


def parse(text: str) -> tuple[Parsed, bool]:
    """The result, and whether the same text always gives it. Several threads may call this at once."""
    worker = _take_worker()
    try:
        parsed = worker.parse(text)
    except BaseException:
        worker.stop()
        raise
    if parsed is not None:
        _idle.append(worker)
        return parsed, True
    status = worker.stop()
    return Parsed(error=f"the parser's process died with status {status}: out of memory, killed, or {TOO_DEEP}"), False


def _take_worker() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if worker.process.poll() is None:
            return worker
        worker.stop()


@atexit.register
def stop_workers() -> None:
    while _idle:
        _idle.pop().stop()
