"""Labels whole programs by running each one's `main` on a GPU: `python label_programs.py SET [GLOB...]`.

A program captures, or it has the lines that break it: where the capture raised, then each line that waits for the GPU.
Each half of a replay pair returns what it got and what it expected, and so is right, is wrong, or raises.
"""

import argparse
import contextlib
import csv
import gc
import json
import multiprocessing
import multiprocessing.connection
import os
import runpy
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 90
CAPTURE_ERRORS = ("captur", "_status_")
STARTS_CUDA_ON_IMPORT = "torch_geometric"


def place(frames):
    """The innermost line of the program or of a package. A line inside PyTorch or CuPy is charged to its caller."""
    for frame in reversed(frames):
        file = Path(frame.filename)
        if file.parent in (HERE / "programs", HERE / "sweep"):
            return f"{file.name}:{frame.lineno}"
        roots = [root for root in sys.path if root.endswith("site-packages") and file.is_relative_to(root)]
        if roots and (path := file.relative_to(roots[0])).parts[0] not in ("torch", "cupy", "cupyx", "numpy"):
            return f"{path}:{frame.lineno}"
    return None


def describe(error):
    """An error inside a capture makes the end of the capture raise too. The first is the cause."""
    messages = [str(error)]
    while error.__context__ is not None:
        error = error.__context__
        messages.append(str(error))
    return {
        "error": f"{type(error).__name__}: {error}".strip()[:300],
        "place": place(traceback.extract_tb(error.__traceback__)),
        "refused": any(word in message.lower() for message in messages for word in CAPTURE_ERRORS),
    }


def run(path):
    runpy.run_path(str(path))["main"]()
    return {}


def find_waits(path):
    """Runs the captured code eagerly, while the test for capture answers true and each wait gives a warning."""
    import torch

    waits = []

    def note(message, *_):
        if "called a synchronizing" in str(message):
            waits.append(place(traceback.extract_stack()))

    pretence = {
        "capture_begin": lambda *_, **__: torch.cuda.set_sync_debug_mode("warn"),
        "capture_end": lambda _: torch.cuda.set_sync_debug_mode("default"),
        "replay": lambda _: None,
    }
    with (
        mock.patch.multiple(torch.cuda.CUDAGraph, **pretence),
        mock.patch("torch.cuda.graphs._cuda_isCurrentStreamCapturing", lambda: torch.cuda.get_sync_debug_mode() > 0),
        warnings.catch_warnings(action="always"),
        contextlib.suppress(RuntimeError),  # Code that refuses capture does so here too.
    ):
        warnings.showwarning = note
        run(path)
    torch.cuda.set_sync_debug_mode("default")
    return {"waits": waits}


def flatten(values):
    return [number for each in values for number in flatten(each)] if isinstance(values, list) else [float(values)]


def compare(path):
    import numpy

    got, expected = map(flatten, runpy.run_path(str(path))["main"]())
    right = len(got) == len(expected) and bool(numpy.allclose(got, expected, rtol=1e-3, atol=1e-4))
    return {"right": right, "got": got, "expected": expected}


def settle():
    """Surfaces a late error, and leaves no graph for the collector to free during the next capture."""
    import torch

    torch.cuda.synchronize()
    gc.collect()
    torch.cuda.empty_cache()


def work(attempt, jobs, taken, folder):
    """Takes jobs until one raises, since a failed capture leaves its process unfit."""
    warnings.simplefilter("ignore")
    while True:
        with taken.get_lock():
            index, taken.value = taken.value, taken.value + 1
        if index >= len(jobs):
            return
        signal.alarm(TIMEOUT_SECONDS)
        try:
            outcome = attempt(jobs[index])
            settle()
        except Exception as error:
            outcome = describe(error)
        (folder / str(index)).write_text(json.dumps(outcome))
        print(f"{attempt.__name__} {jobs[index].stem} {json.dumps(outcome)}\n", end="", flush=True)
        if "error" in outcome:
            return


def in_parallel(attempt, jobs, workers):
    """The outcome of each job. Workers are forked from this process, which must not have touched CUDA."""
    context = multiprocessing.get_context("fork")
    taken, running = context.Value("i"), []
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        while running or taken.value < len(jobs):
            for _ in range(min(workers - len(running), len(jobs) - taken.value)):
                running.append(context.Process(target=work, args=(attempt, jobs, taken, Path(folder))))
                running[-1].start()
            multiprocessing.connection.wait([process.sentinel for process in running], timeout=1)
            running = [process for process in running if process.is_alive()]
        written = {int(file.name): json.loads(file.read_text()) for file in Path(folder).iterdir()}
    return {job: written.get(index, {"lost": True}) for index, job in enumerate(jobs)}


def label_programs(paths, workers):
    outcomes = in_parallel(run, paths, workers)
    refused = [path for path in paths if outcomes[path].get("refused")]
    waits = in_parallel(find_waits, [path for path in refused if "import torch" in path.read_text()], workers)
    for path, outcome in outcomes.items():
        if not outcome:
            yield path.stem, "yes", ""
        elif path in refused:
            breaks = [outcome["place"], *waits.get(path, {}).get("waits", [])]
            yield path.stem, "no", " ".join(dict.fromkeys(breaks))
        else:
            print(f"{path.name} cannot be labelled: {outcome}", file=sys.stderr)


def label_replays(paths, workers):
    verdicts = {
        path.stem: "raises" if "error" in outcome else {True: "right", False: "wrong"}.get(outcome.get("right"))
        for path, outcome in in_parallel(compare, paths, workers).items()
    }
    for pair in sorted({name.rpartition("_")[0] for name in verdicts}):
        bad, good = verdicts.get(f"{pair}_bad"), verdicts.get(f"{pair}_good")
        if bad in ("wrong", "raises") and good == "right":
            yield pair, pair.partition("_")[0], bad, good
        else:
            print(f"{pair} is no pair: its halves are {bad} and {good}", file=sys.stderr)


SETS = {
    "programs": (label_programs, ("program", "captures", "breaks")),
    "sweep": (label_programs, ("program", "captures", "breaks")),
    "replays": (label_replays, ("pair", "kind", "bad", "good")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("globs", nargs="*", default=["*"], help="the programs to label")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 16))
    parser.add_argument("--output", type=Path, help="instead of the set's labels.csv")
    arguments = parser.parse_args()
    folder = HERE / arguments.set
    if arguments.set == "sweep":
        runpy.run_path(str(HERE / "sweep.py"), run_name="__main__")
    paths = sorted({path for pattern in arguments.globs for path in folder.glob(f"{pattern}.py")})
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Else asking whether there is a GPU makes a fork unsafe.
    for path in paths:
        if STARTS_CUDA_ON_IMPORT not in path.read_text():
            with contextlib.suppress(ImportError):  # Its worker will say so.
                runpy.run_path(str(path))  # Imports its libraries once, for all the workers.
    label, header = SETS[arguments.set]
    rows = list(label(paths, arguments.jobs))
    with (arguments.output or folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    main()
