"""Times the auditor beside LibCST's own parse.

    python benchmarks/audit_speed.py FOLDER... [--preflight EXECUTABLE]

Each folder of Python source is copied first. Times are CPU seconds, of the command and of its workers.
The parse and the cold run take turns, and the round with the median ratio is reported.
"""

from __future__ import annotations

import argparse
import compileall
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import audit

PARSE = "import libcst, pathlib\nfor path in pathlib.Path().rglob('*.py'): libcst.parse_module(path.read_bytes())"
FLOOR = [sys.executable, "-c", PARSE]
AUDIT = [sys.executable, "-P", "-m", "audit", "sites", ".", "--format", "json"]
EDIT = "\n\ndef added_by_the_benchmark(x):\n    return x.item()\n"
EDITS = 5
ROUNDS, ROUNDS_IF_LARGE, LARGE = 7, 3, 500_000
SAMPLE_FILES = 40


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: int
    """Of the largest process."""
    output: bytes


def measure(command: list[str], folder: Path, accepted: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in accepted:
            sys.exit(f"{command} exited with {process.returncode}")
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss >> 10, output.read())


def copy(source: Path, files: list[Path], target: Path) -> int:
    """Return the number of lines."""
    for file in files:
        destination = target / file.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, destination)
    return sum(file.read_bytes().count(b"\n") for file in files)


def measure_round(folder: Path) -> tuple[Cost, Cost]:
    shutil.rmtree(folder / ".audit_cache", ignore_errors=True)
    return measure(FLOOR, folder), measure(AUDIT, folder)


def report_cold(name: str, lines: int, folder: Path) -> Cost:
    count = ROUNDS if lines < LARGE else ROUNDS_IF_LARGE
    rounds = sorted((measure_round(folder) for _ in range(count)), key=lambda pair: pair[1].cpu / pair[0].cpu)
    floor, cold = rounds[count // 2]
    print(f"{name}: {lines:,} lines")
    print(f"  bare parse        {floor.cpu:7.2f} s  {floor.cpu / lines * 1e6:.0f} us a line")
    print(f"  cold              {cold.cpu:7.2f} s  {cold.cpu / lines * 1e6:.0f} us a line, {cold.cpu / floor.cpu:.2f}x")
    print(f"                    {cold.wall:7.2f} s of wall time, {cold.cpu / cold.wall:.1f} cores, {cold.megabytes} MB")
    print("  each round's ratio", *(f"{ours.cpu / parse.cpu:.2f}" for parse, ours in rounds))
    return cold


def report_warm(cold: Cost, folder: Path) -> None:
    warm = measure(AUDIT, folder)
    if warm.output != cold.output:
        sys.exit("the warm run's output differs from the cold one's")
    print(f"  warm              {warm.cpu:7.2f} s  {warm.cpu / cold.cpu:.1%} of cold")
    edited = []
    for file in random.Random(0).sample(sorted(folder.rglob("*.py")), EDITS):
        file.write_bytes(file.read_bytes() + EDIT.encode())
        edited.append(measure(AUDIT, folder))
    if edited[-1].output != measure([*AUDIT, "--no-cache"], folder).output:
        sys.exit("after the edits, the output differs from that of --no-cache")
    times = sorted(each.cpu for each in edited)
    median, worst = times[EDITS // 2], times[-1]
    print(f"  one file changed  {median:7.2f} s  {median / cold.cpu:.1%} of cold, {worst / cold.cpu:.1%} at worst")


def report_peer(executable: str, lines: int, folder: Path) -> None:
    floor = measure(FLOOR, folder)
    ours, peer = measure([*AUDIT, "--no-cache"], folder), measure([executable, "check", "."], folder, (0, 1))
    print(f"  {SAMPLE_FILES} files, {lines:,} lines: capture-audit {ours.cpu / floor.cpu:.1f}x the parse", end=", ")
    print(f"torch-preflight {peer.cpu / floor.cpu:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--preflight", help="the torch-preflight command, to run on a sample of each folder")
    arguments = parser.parse_args()
    # As installing a wheel does, and as was done for LibCST.
    compileall.compile_dir(Path(audit.__file__).parent, quiet=1)
    for source in arguments.folders:
        files = sorted(source.rglob("*.py"))
        with tempfile.TemporaryDirectory() as scratch:
            whole, tenth, sample = (Path(scratch, name) for name in ("whole", "tenth", "sample"))
            report_warm(report_cold(source.name, copy(source, files, whole), whole), whole)
            if len(files) >= 1000:
                # Files are dropped a folder at a time, so that those that are kept still import each other.
                folders = sorted({file.parent for file in files})
                kept = set(random.Random(0).sample(folders, len(folders) // 10))
                report_cold(
                    f"a tenth of {source.name}",
                    copy(source, [each for each in files if each.parent in kept], tenth),
                    tenth,
                )
            if arguments.preflight:
                lines = copy(source, random.Random(0).sample(files, min(SAMPLE_FILES, len(files))), sample)
                report_peer(arguments.preflight, lines, sample)


if __name__ == "__main__":
    main()
