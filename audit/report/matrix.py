"""What `mutate` prints."""

from __future__ import annotations

from collections.abc import Iterator

from audit.mutate.run import Trial
from audit.report import concise, json
from audit.report.terminal import ERROR, FAINT, GOOD, STRONG, Line
from audit.wording import counted

_HEADINGS = ("result", "mutation", "expected rule", "target")


def as_text(trial: Trial) -> Iterator[Line]:
    if trial.intact.findings:
        yield from concise.findings(trial.intact)
        yield [("The unmutated contract already fails, so no mutant could show anything.", ERROR)]
        return
    rows = [(_HEADINGS, STRONG)]
    for outcome in trial.outcomes:
        instead = "" if outcome.killed else f" (got: {', '.join(outcome.fired) or 'no finding'})"
        cells = (
            "killed" if outcome.killed else "SURVIVED",
            outcome.mutation,
            outcome.expected,
            outcome.target + instead,
        )
        rows.append((cells, GOOD if outcome.killed else ERROR))
    rows += [(("not made", each.mutation, "none", f"{each.target} ({each.cause})"), FAINT) for each in trial.skipped]
    widths = [max(len(cells[column]) for cells, _ in rows) + 2 for column in range(3)]
    for (result, mutation, rule, target), style in rows if len(rows) > 1 else ():
        yield [(result.ljust(widths[0]), style), mutation.ljust(widths[1]), rule.ljust(widths[2]), target]
    killed = sum(outcome.killed for outcome in trial.outcomes)
    if trial.outcomes:
        yield [(f"Killed {killed:,} of {counted(len(trial.outcomes), 'mutant')}.", GOOD if trial.ok else ERROR)]
    else:
        yield [("No mutants: the contract has no entry, owner, guard or gate to break.", ERROR)]


def as_json(trial: Trial) -> list[str]:
    return json.document(
        intact=trial.intact.ok,
        mutants=[outcome._asdict() for outcome in trial.outcomes],
        skipped=[each._asdict() for each in trial.skipped],
    )
