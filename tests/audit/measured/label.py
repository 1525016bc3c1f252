"""Labels this folder's cases and calls again, by capturing each on a GPU: `python tests/audit/measured/label.py`."""

import ast
import csv
import os
import sys
from pathlib import Path

from audit.catalogue.probe import pool
from audit.catalogue.probe.trials import Trial

HERE = Path(__file__).parent
SUITES = sorted(path.stem for path in (HERE / "cases").glob("*_cases.py"))
LABELS = {"captures": "yes", "refused": "no"}


def case_trials(suite):
    """Each case's name, and the statement that calls it. Its parameters are named after the bench's variables."""
    library = suite.partition("_")[0]
    trials = {}
    for node in ast.parse((HERE / "cases" / f"{suite}.py").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("case_"):
            arguments = ", ".join(parameter.arg for parameter in node.args.args)
            trials[node.name] = Trial(library, f"import {suite}; {suite}.{node.name}({arguments})")
    return trials


def call_trials(library):
    with (HERE / f"{library}_calls.csv").open(newline="", encoding="utf-8") as file:
        return {row["statement"]: Trial(library, row["statement"]) for row in csv.DictReader(file)}


def write_labels(path, column, trials, outcomes):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([column, "captures"])
        writer.writerows([name, LABELS[outcomes[trial].verdict]] for name, trial in trials.items())


def main():
    sys.path.append(str(HERE / "cases"))
    tables = [(HERE / "cases" / f"{suite}.csv", "case", case_trials(suite)) for suite in SUITES]
    for library in ("cupy", "torch"):
        tables.append((HERE / f"{library}_calls.csv", "statement", call_trials(library)))
    wanted = [trial for _, _, trials in tables for trial in trials.values()]
    outcomes = {outcome.trial: outcome for outcome in pool.run(wanted, min(os.cpu_count(), 16))}
    if failures := [outcome for outcome in outcomes.values() if outcome.verdict not in LABELS]:
        sys.exit("\n".join(f"{outcome.trial.statement} cannot be labelled: {outcome.error}" for outcome in failures))
    for table in tables:
        write_labels(*table, outcomes)


if __name__ == "__main__":
    main()
