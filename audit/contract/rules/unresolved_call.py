from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from audit.contract.finding import Finding, Note
from audit.contract.review import Review
from audit.contract.rules.rule import Rule
from audit.facts import Facts, Owner, Place, UnresolvedCall
from audit.wording import counted, listed

_ROOT = 'version = 1\n\n[[root]]\nfunction = "model.py::forward"\n'

RULE = Rule(
    name="unresolved-call",
    summary="Captured code makes a call whose target is unknown, or that leads into a package that is not installed.",
    why="The auditor can't see what this call does, so it is proof of neither safety nor guilt.",
    fix="Annotate the receiver, name the target with [[edge]], or describe an extension's function with [[call]].",
    details="""\
A kernel that can decline is captured in each state in which it says supported, so its calls count in those states.

All calls into one missing package are one finding. Install the package, or name an environment that has it with
`--python` or `[scan] python`. A dismissal for any one function that calls into it covers the package.

Two kinds of call are only counted in the summary, and fail under `--strict`: one whose name has no Python source, such
as a function of an extension module, and one that can touch no array. `--show-unresolved` lists every kind.""",
    failing={
        "model.py": "import fused_ops\n\ndef forward(x):\n    return fused_ops.rms_norm(x)\n",
        "allowlist.toml": _ROOT,
    },
    repair={"allowlist.toml": f'{_ROOT}\n[[call]]\nname = "fused_ops.rms_norm"\nreturns = "device"\n'},
)

_CAUSES = {
    "unknown": "its target is unknown",
    "compiled": "it has no Python source",
    "arrayless": "its target is unknown, though it can touch no array",
}


def by_place(facts: Facts) -> list[list[tuple[Owner, UnresolvedCall]]]:
    """Each call, as each of its owners sees it."""
    groups: dict[tuple[Place, str], list[tuple[Owner, UnresolvedCall]]] = defaultdict(list)
    for owner in facts.owners:
        for call in owner.unresolved if owner.kind != "tracked" else ():
            groups[call.place, call.callee].append((owner, call))
    return [groups[key] for key in sorted(groups)]


def check(review: Review) -> Iterator[Finding]:
    for group in by_place(review.facts):
        failing = [
            (owner, call)
            for owner, call in group
            if (owner.captured and review.strict)
            or (call.kind == "unknown" and (owner.captured or owner.kind == "kernel"))
        ]
        if failing:
            call = next((call for _, call in failing if call.kind == "unknown"), failing[0][1])
            yield RULE.for_routes(
                call.place,
                [(owner, each.route) for owner, each in failing],
                f"the call to {call.callee} runs under capture, and {_CAUSES[call.kind]}",
                label="is not followed",
                captured=True,
                api=call.callee,
                only_if=tuple(test for test in call.only_if if all(test in each.only_if for _, each in failing)),
                missing_package=call.package if call.kind == "unknown" else "",
            )


def one_per_package(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first call into a missing package stands for the others."""
    packages: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.missing_package:
            packages[finding.missing_package].append(finding)
        else:
            yield finding
    for package, calls in packages.items():
        first, *others = sorted(calls, key=Finding.sort_key)
        places = [f"{call.path}:{call.line}" for call in others]
        yield replace(
            first,
            message=f"captured code makes {counted(len(calls), 'call')} into {package}, which is not installed",
            label=f"leads into {package}",
            api=package,
            only_if=tuple(test for test in first.only_if if all(test in call.only_if for call in others)),
            owners=tuple(sorted({owner for call in calls for owner in call.owners})),
            notes=(*first.notes, *([Note("also", f"at {listed(places)}")] if others else [])),
            fix=f"Install {package}, or name the environment that has it with --python PATH or [scan] python. "
            "If it has no Python source, describe its functions with [[call]].",
        )
