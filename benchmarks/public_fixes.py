"""Counts the syncs that public commits removed, and that `sites` reports in each commit's parent.

    python benchmarks/public_fixes.py 'clones/{owner}/{name}/.git' [TABLE]

The first argument says where each repository's git directory is.
"""

from __future__ import annotations

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def is_reported(git_directory: str, fix: dict[str, str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        parent = ["git", f"--git-dir={git_directory}", "archive", f"{fix['commit']}^", "--", "*.py"]
        subprocess.run(
            ["tar", "-x"], input=subprocess.run(parent, stdout=subprocess.PIPE).stdout, cwd=folder, check=True
        )
        command = [sys.executable, "-P", "-m", "audit", "sites", fix["path"], "--format", "json", "--no-cache"]
        sites = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)["sites"]
    return any(site["line"] <= int(fix["line"]) <= site["end_line"] for site in sites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("git_directory")
    parser.add_argument("table", nargs="?", type=Path, default=Path(__file__).with_suffix(".tsv"))
    arguments = parser.parse_args()
    fixes = list(csv.DictReader(arguments.table.read_text().splitlines(), delimiter="\t"))
    reported = 0
    for fix in fixes:
        owner, name = fix["repo"].split("/")
        if is_reported(arguments.git_directory.format(owner=owner, name=name), fix):
            reported += 1
        else:
            print(f"missed: {fix['repo']} {fix['commit'][:10]} {fix['path']}:{fix['line']}")
    print(f"{reported} of {len(fixes)} reported")


if __name__ == "__main__":
    main()
