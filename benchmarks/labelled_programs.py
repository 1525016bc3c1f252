"""Scores `check`, with no configuration, on the whole programs and replay pairs that a GPU labelled.

    python benchmarks/labelled_programs.py programs|sweep|replays [GLOB]

The first run on `programs` or `sweep` installs the pinned packages in a virtual environment. None is ever imported.
"""

from __future__ import annotations

import argparse
import ast
import csv
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[1]
MARK = "  # here"
NAMES_NO_FAULT = ("unresolved-call", "analysis-limit")

Finding = dict[str, Any]
Score = tuple[str, bool]


def check(name: str, source: str, environment: Path | None = None) -> tuple[int, list[Finding]]:
    """The exit code and the findings of one file, alone in its project."""
    variables = os.environ | ({"VIRTUAL_ENV": str(environment)} if environment else {})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(source, encoding="utf-8")
        command = [sys.executable, "-m", "audit", "check", "--format", "json"]
        done = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE)
    return done.returncode, json.loads(done.stdout or "{}").get("findings", [])


def points_at(findings: list[Finding], path: str, lines: range) -> bool:
    """Whether a finding, a step of its route or one of its related places is on those lines."""
    return any(
        Path(place["path"]).match(path) and place["line"] < lines.stop and last_line(place) >= lines.start
        for finding in findings
        if finding["rule"] not in NAMES_NO_FAULT
        for place in [finding, *(finding["route"] or ()), *(finding.get("related") or ())]
    )


def last_line(place: Finding) -> int:
    return int(place.get("end_line") or place["line"])


def statement_lines(file: Path, line: int) -> range:
    """The lines of the innermost statement at that line. Of a compound statement, those before its body."""
    statements = (node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.stmt))
    *_, innermost = (node for node in statements if node.lineno <= line <= (node.end_lineno or 0))
    body = getattr(innermost, "body", None)
    end = body[0].lineno - 1 if body else innermost.end_lineno or line
    return range(innermost.lineno, max(end, line) + 1)


def install(requirements: Path, environment: Path) -> Path:
    """The environment's folder of packages."""
    if not environment.exists():
        venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(environment / "bin/python")]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-compile", "-r", str(requirements)], check=True)
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def score_program(folder: Path, row: dict[str, str], environment: Path, packages: Path) -> Iterator[Score]:
    name = f"{row['program']}.py"
    code, findings = check(name, (folder / name).read_text(encoding="utf-8"), environment)
    if row["captures"] == "yes":
        yield "programs that capture, and pass", code == 0
    for index, place in enumerate(row["breaks"].split()):
        path, line = place.split(":")
        named = points_at(findings, path, statement_lines((folder if path == name else packages) / path, int(line)))
        if index == 0:
            yield "programs that fail, with the first break named", named
        yield "breaking lines that are named", named


def score_pair(folder: Path, row: dict[str, str]) -> Iterator[Score]:
    bad, good = ((folder / f"{row['pair']}_{half}.py").read_text(encoding="utf-8") for half in ("bad", "good"))
    _, findings = check("program.py", bad.replace(MARK, ""))
    marked = [number for number, line in enumerate(bad.splitlines(), 1) if MARK in line]
    caught = any(points_at(findings, "program.py", range(line, line + 1)) for line in marked)
    yield "faults that are caught", caught
    yield f"faults that are caught: {row['kind']}", caught
    yield "twins that pass", check("program.py", good)[0] == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=("programs", "sweep", "replays"))
    parser.add_argument("glob", nargs="?", default="*", help="the programs or pairs to score")
    parser.add_argument("--data", type=Path, default=REPOSITORY / "tests/audit/measured", help="the folder of the sets")
    parser.add_argument("--environment", type=Path, default=REPOSITORY / ".venv-programs", help="for the packages")
    arguments = parser.parse_args()
    folder, environment = arguments.data / arguments.set, arguments.environment.absolute()
    packages = install(folder / "packages.txt", environment) if arguments.set != "replays" else None
    if arguments.set == "sweep":
        subprocess.run([sys.executable, str(folder.with_suffix(".py"))], check=True)
    totals: dict[str, list[bool]] = defaultdict(list)
    for row in csv.DictReader((folder / "labels.csv").read_text(encoding="utf-8").splitlines()):
        name = next(iter(row.values()))
        if fnmatch(name, arguments.glob):
            scores = list(score_program(folder, row, environment, packages) if packages else score_pair(folder, row))
            for measure, hit in scores:
                totals[measure].append(hit)
            if missed := [measure for measure, hit in scores if not hit]:
                print(f"{name} is not among the {'; '.join(dict.fromkeys(missed))}", flush=True)
    for measure, hits in sorted(totals.items()):
        print(f"{sum(hits):3} of {len(hits):3} {measure}")


if __name__ == "__main__":
    main()
