"""Adopts public projects with `init` and no configuration, then plants one break at a time and counts those caught.

    python benchmarks/planted_breaks.py 'clones/{owner}/{name}/.git' [GLOB]

The first argument says where each repository's git directory is. A row of the table replaces `old` by `new` on its
line, or with no `old` puts `new` before that line. A break is caught if the check has a new finding that names a
fault in captured code.
"""

from __future__ import annotations

import argparse
import csv
import itertools
import json
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from labelled_programs import NAMES_NO_FAULT, Finding
from public_fixes import extract

AUDIT = [sys.executable, "-P", "-m", "audit"]
OUTSIDE_CAPTURE = ("stale-entry", "unreviewed-sync")


def check(folder: Path) -> list[Finding]:
    done = subprocess.run([*AUDIT, "check", "--format", "json"], cwd=folder, stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        sys.exit(f"the check ended with {done.returncode}")
    findings: list[Finding] = json.loads(done.stdout)["findings"]
    return findings


def describe(finding: Finding) -> str:
    return f"{finding['path']}:{finding['line']} {finding['rule']}: {finding['message']}"


def with_break(source: str, plant: dict[str, str]) -> str:
    lines, index = source.splitlines(keepends=True), int(plant["line"]) - 1
    if plant["old"]:
        lines[index] = lines[index].replace(plant["old"], plant["new"], 1)
    else:
        lines.insert(index, f"{lines[index].removesuffix(lines[index].lstrip())}{plant['new']}\n")
    return "".join(lines)


def is_caught(folder: Path, plant: dict[str, str]) -> bool:
    file = folder / plant["path"]
    source = file.read_text(encoding="utf-8")
    file.write_text(with_break(source, plant), encoding="utf-8")
    faults = [finding for finding in check(folder) if finding["rule"] not in (*NAMES_NO_FAULT, *OUTSIDE_CAPTURE)]
    file.write_text(source, encoding="utf-8")
    print(f"  break at {plant['path']}:{plant['line']}: {describe(faults[0]) if faults else 'MISSED'}", flush=True)
    return bool(faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("git_directory")
    parser.add_argument("glob", nargs="?", default="*", help="the repositories to try")
    arguments = parser.parse_args()
    rows = csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
    for (repository, commit), plants in itertools.groupby(rows, lambda row: (row["repo"], row["commit"])):
        if not fnmatch(repository, arguments.glob):
            continue
        with tempfile.TemporaryDirectory() as temporary:
            folder = extract(arguments.git_directory, repository, commit, Path(temporary))
            first_day = check(folder)
            print(f"{repository}: {len(first_day)} findings on the first day", *map(describe, first_day), sep="\n  ")
            subprocess.run([*AUDIT, "init"], cwd=folder, stdout=subprocess.DEVNULL)
            if left := check(folder):
                sys.exit(f"`init` left a finding: {describe(left[0])}")
            caught = [is_caught(folder, plant) for plant in plants]
        print(f"{repository}: {sum(caught)} of {len(caught)} caught")


if __name__ == "__main__":
    main()
