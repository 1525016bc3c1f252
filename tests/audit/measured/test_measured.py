"""The auditor agrees with what a GPU did, but for the disagreements that are listed with their causes."""

import csv
import shutil
from pathlib import Path

import pytest
import tomli

from tests.audit.catalogue.statements import findings_by_function, findings_by_program, findings_by_statement
from tests.audit.measured.label import SUITES, case_trials

HERE = Path(__file__).parent
KNOWN = tomli.loads((HERE / "disagreements.toml").read_text(encoding="utf-8"))


def read_labels(path):
    """Whether each case or statement breaks capture."""
    with path.open(newline="", encoding="utf-8") as file:
        return {name: captures == "no" for name, captures in list(csv.reader(file))[1:]}


def agreed(library, labels):
    """Without the disagreements. A trace knows sizes, so it is right about some of those."""
    known = {name for cause in KNOWN["cause"] for name in cause.get(library, ())}
    return {name: breaks for name, breaks in labels.items() if name not in known}


def copy_cases(suite, folder):
    library = suite.partition("_")[0]
    for source in (HERE / "cases").glob(f"{library}_*.py"):
        shutil.copy(source, folder)
    return library


def compare(library, labels, findings):
    known = {name for cause in KNOWN["cause"] for name in cause.get(library, ())} & labels.keys()
    wrong = {name for name, breaks in labels.items() if breaks != bool(findings[name])}
    report = [f"{'missed' if labels[name] else 'false alarm'}: {name}" for name in sorted(wrong - known)]
    report += [f"listed as a disagreement, but agrees: {name}" for name in sorted(known - wrong)]
    assert not report, "\n".join(report)


@pytest.mark.parametrize("suite", SUITES)
def test_cases(suite, tmp_path):
    labels = read_labels(HERE / "cases" / f"{suite}.csv")
    assert labels.keys() == case_trials(suite).keys()
    library = copy_cases(suite, tmp_path)
    compare(library, labels, findings_by_function(tmp_path, suite))


@pytest.mark.exhaustive
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_calls(library, tmp_path):
    labels = read_labels(HERE / f"{library}_calls.csv")
    compare(library, labels, findings_by_statement(tmp_path, library, list(labels)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_calls_in_programs(library, tmp_path):
    labels = agreed(library, read_labels(HERE / f"{library}_calls.csv"))
    compare(library, labels, findings_by_program(tmp_path, library, list(labels)))


@pytest.mark.parametrize("suite", SUITES)
def test_cases_in_programs(suite, tmp_path):
    library, trials = copy_cases(suite, tmp_path), case_trials(suite)
    labels = agreed(library, read_labels(HERE / "cases" / f"{suite}.csv"))
    found = findings_by_program(tmp_path, library, [trials[name].statement for name in labels])
    compare(library, labels, {name: found[trials[name].statement] for name in labels})
