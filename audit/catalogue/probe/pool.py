"""Runs trials in parallel, and replaces each worker that a failed capture has poisoned."""

from __future__ import annotations

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection

from audit.catalogue.probe.bench import benches
from audit.catalogue.probe.trials import Outcome, Trial
from audit.catalogue.probe.worker import attempt

Attempt = Callable[[Trial], tuple[Outcome, bool]]

# A fork of a process that has imported the libraries, but has not touched CUDA, starts in milliseconds.
CONTEXT = multiprocessing.get_context("forkserver")


def run(trials: Sequence[Trial], jobs: int, timeout: float = 90, attempt: Attempt = attempt) -> Iterator[Outcome]:
    """One outcome for each trial, as they finish."""
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Else asking whether there is a GPU makes a fork unsafe.
    used = [benches()[name] for name in sorted({trial.bench for trial in trials})]
    CONTEXT.set_forkserver_preload([__name__, *(module for bench in used for module in bench.preload)])
    waiting: queue.SimpleQueue[Trial | None] = queue.SimpleQueue()
    finished: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
    for trial in [*trials, *[None] * jobs]:
        waiting.put(trial)
    for _ in range(jobs):
        threading.Thread(target=_supervise, args=(waiting, finished, timeout, attempt), daemon=True).start()
    for _ in trials:
        yield finished.get()


class _Worker:
    def __init__(self, attempt: Attempt) -> None:
        self._pipe, theirs = CONTEXT.Pipe()
        self._process = CONTEXT.Process(target=_serve, args=(theirs, attempt), daemon=True)
        self._process.start()
        theirs.close()

    def ask(self, trial: Trial, timeout: float) -> tuple[Outcome, bool]:
        try:
            self._pipe.send(trial)
            if not self._pipe.poll(timeout):
                return Outcome(trial, "lost", f"no answer in {timeout:g} s"), False
            answer: tuple[Outcome, bool] = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            if self._process.exitcode == -signal.SIGABRT:
                return Outcome(trial, "aborts"), False
            return Outcome(trial, "lost", f"the worker exited with status {self._process.exitcode}"), False
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._pipe.close()


def _supervise(
    waiting: queue.SimpleQueue[Trial | None], finished: queue.SimpleQueue[Outcome], timeout: float, attempt: Attempt
) -> None:
    worker = None
    for trial in iter(waiting.get, None):
        try:
            worker = worker or _Worker(attempt)
        except (EOFError, OSError) as error:
            finished.put(Outcome(trial, "lost", f"no worker could start: {error}"))
            continue
        outcome, healthy = worker.ask(trial, timeout)
        finished.put(outcome)
        if not healthy:
            worker.stop()
            worker = None
    if worker:
        worker.stop()


def _serve(pipe: Connection, attempt: Attempt) -> None:
    while True:
        trial = pipe.recv()
        try:
            pipe.send(attempt(trial))
        except Exception as error:
            pipe.send((Outcome(trial, "lost", f"{type(error).__name__}: {error}"), False))
