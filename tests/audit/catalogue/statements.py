"""Audits single statements, each as the captured body of a function of its own.

Below a root the summaries judge it. In a program, a trace does.
"""

from collections import defaultdict

import audit
from audit.catalogue.probe.bench import benches

CAPTURES = {
    "torch": ["with torch.cuda.graph(torch.cuda.CUDAGraph()):", "    {}"],
    "cupy": ["with cp.cuda.Stream() as own:", "    own.begin_capture()", "    {}", "    own.end_capture()"],
}
SITES_AND_GAPS = ("sync-in-capture", "unresolved-call", "analysis-limit")
PROGRAMS_PER_FILE = 100


def findings_by_function(folder, module):
    """The findings that each `case_*` function of a module reaches."""
    return _findings_by_owner(folder, f'[[root]]\nfunction = "{module}.py::case_*"\n')


def _findings_by_owner(folder, roots):
    allowlist = folder / "allowlist.toml"
    allowlist.write_text(f"version = 1\n{roots}", encoding="utf-8")
    result = audit.check(allowlist=allowlist, jobs=1, cache=False)
    assert not result.problems
    found = defaultdict(list)
    # The labels say whether code captures, and a replay rule is about code that does.
    for finding in (each for each in result.findings if each.rule in SITES_AND_GAPS):
        for owner in finding.owners:
            found[owner.rpartition("::")[2]].append(finding)
    return found


def findings_by_statement(folder, bench_name, statements):
    bench = benches()[bench_name]
    lines = [bench.imports, *(f"{name} = {value}" for name, value in bench.setup(", ".join(bench.constants)).items())]
    for number, statement in enumerate(statements):
        variables = [f"{name} = {value}" for name, value in bench.setup(statement).items() if name in bench.variables]
        lines += [f"def case_{number}():", *(f"    {line}" for line in [*variables, statement])]
    (folder / "statements.py").write_text("\n".join(lines) + "\n", encoding="utf-8")
    found = findings_by_function(folder, "statements")
    return {statement: found[f"case_{number}"] for number, statement in enumerate(statements)}


def findings_by_program(folder, bench_name, statements):
    """Each statement is in a function that makes its variables and then captures it."""
    bench, files = benches()[bench_name], defaultdict(list)
    for number, statement in enumerate(statements):
        variables = [f"{name} = {value}" for name, value in bench.setup(statement).items()]
        body = [*variables, *(line.replace("{}", statement) for line in CAPTURES[bench.library])]
        files[number // PROGRAMS_PER_FILE] += [f"def case_{number}():", *(f"    {line}" for line in body)]
    for number, lines in files.items():
        (folder / f"programs_{number}.py").write_text("\n".join([bench.imports, *lines, ""]), encoding="utf-8")
    found = _findings_by_owner(folder, "")
    return {statement: found[f"case_{number}"] for number, statement in enumerate(statements)}
