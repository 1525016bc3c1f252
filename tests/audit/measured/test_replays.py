"""Each pair that a GPU labelled has its fault caught and its twin quiet, but for the listed disagreements."""

import csv
from pathlib import Path

import pytest
import tomli

from benchmarks.labelled_programs import MARK, points_at
from tests.audit.specs import spec as specs

FOLDER = Path(__file__).parent / "replays"
PAIRS = [row["pair"] for row in csv.DictReader((FOLDER / "labels.csv").read_text(encoding="utf-8").splitlines())]
KNOWN = tomli.loads((FOLDER / "disagreements.toml").read_text(encoding="utf-8"))


def check(source, folder):
    lines = tuple(map(specs.Line, source.replace(MARK, "").splitlines()))
    return specs.run(specs.Spec(FOLDER, files={"program.py": lines}), folder)


@pytest.mark.parametrize("pair", PAIRS)
def test_the_fault_is_caught(pair, tmp_path):
    source = (FOLDER / f"{pair}_bad.py").read_text(encoding="utf-8")
    findings = check(source, tmp_path).findings
    marked = [number for number, line in enumerate(source.splitlines(), 1) if MARK in line]
    caught = any(points_at(findings, "program.py", range(line, line + 1)) for line in marked)
    assert caught == (pair not in KNOWN["missed"])


@pytest.mark.parametrize("pair", PAIRS)
def test_the_twin_is_quiet(pair, tmp_path):
    outcome = check((FOLDER / f"{pair}_good.py").read_text(encoding="utf-8"), tmp_path)
    assert outcome.code == (1 if pair in KNOWN["false_alarms"] else 0), outcome
