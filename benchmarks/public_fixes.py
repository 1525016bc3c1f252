"""Counts the faults that public commits fixed, and that the auditor reports in each commit's parent.

    python benchmarks/public_fixes.py 'clones/{owner}/{name}/.git' [TABLE]

The first argument says where each repository's git directory is. A sync must be among the file's `sites`. A replay
fault, whose row names a rule, must be a place of a finding of `check`, over that file and those that capture.
"""

from __future__ import annotations

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from labelled_programs import points_at


def extract(git_directory: str, repository: str, commit: str, folder: Path) -> Path:
    """Writes the commit's Python files into the folder."""
    owner, name = repository.split("/")
    archive = ["git", f"--git-dir={git_directory.format(owner=owner, name=name)}", "archive", commit, "--", "*.py"]
    subprocess.run(["tar", "-x"], input=subprocess.run(archive, stdout=subprocess.PIPE).stdout, cwd=folder, check=True)
    return folder


def scan_what_captures(folder: Path, fixed: str) -> None:
    """Tests and examples are left out. Calls are still followed into any file."""
    files = (
        each for each in folder.rglob("*.py") if not re.search("test|example|bench", str(each.relative_to(folder)))
    )
    starts = [
        each for each in files if re.search(rb"CUDAGraph(ed)?\(|cuda\.graph\(|reduce-overhead", each.read_bytes())
    ]
    paths = sorted({fixed, *(each.relative_to(folder).as_posix() for each in starts)})
    (folder / "allowlist.toml").write_text(f"version = 1\n[scan]\npaths = {json.dumps(paths)}\n", encoding="utf-8")


def is_reported(git_directory: str, fix: dict[str, str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        extract(git_directory, fix["repo"], f"{fix['commit']}^", Path(folder))
        if "rule" in fix:
            scan_what_captures(Path(folder), fix["path"])
        command = [sys.executable, "-P", "-m", "audit", *(["check"] if "rule" in fix else ["sites", fix["path"]])]
        done = subprocess.run([*command, "--format", "json", "--no-cache"], cwd=folder, stdout=subprocess.PIPE)
    report, line = json.loads(done.stdout or "{}"), int(fix["line"])
    if "rule" in fix:
        findings = [finding for finding in report.get("findings", ()) if finding["rule"] == fix["rule"]]
        return points_at(findings, fix["path"], range(line, line + 1))
    return any(site["line"] <= line <= site["end_line"] for site in report["sites"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("git_directory")
    parser.add_argument("table", nargs="?", type=Path, default=Path(__file__).with_suffix(".tsv"))
    arguments = parser.parse_args()
    fixes = list(csv.DictReader(arguments.table.read_text().splitlines(), delimiter="\t"))
    reported = 0
    for fix in fixes:
        if is_reported(arguments.git_directory, fix):
            reported += 1
        else:
            print(f"missed: {fix['repo']} {fix['commit'][:10]} {fix['path']}:{fix['line']}")
    print(f"{reported} of {len(fixes)} reported")


if __name__ == "__main__":
    main()
