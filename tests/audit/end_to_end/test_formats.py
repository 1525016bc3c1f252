"""What each output format holds, and that source text stays text in all of them."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from tests.audit.end_to_end.harness import allow, table

BOUNDS = "def as_scalar(value):\n    return value.item()\n\n\ndef resolve(low):\n    return as_scalar(low)\n"
CLIP = """
import cupy
from ops.bounds import resolve


class Clip:
    def capture_support(self):
        return True

    def execute(self, x: cupy.ndarray):
        return resolve(
            x,
        )
"""


@pytest.fixture
def clip(project):
    return project.write("ops/bounds.py", BOUNDS).write("ops/clip.py", CLIP)


def test_text_shows_the_source_the_promise_the_route_and_the_fix(clip):
    run = clip.run()
    assert run.code == 1
    lines = run.out.splitlines()
    assert lines[:10] == [
        "error[sync-in-capture]: Clip declares capture support but reads a GPU value on the host",
        " --> ops/bounds.py:2:12",
        "  |",
        "2 |     return value.item()",
        "  |            ^^^^^^^^^^^^ waits for a device-to-host copy",
        "  |",
        "  promise  ops/clip.py:6    capture_support never declines",
        "  route    ops/clip.py:10   execute() calls resolve(x)",
        "           ops/bounds.py:6  resolve() calls as_scalar(low)",
        "           ops/bounds.py:2  as_scalar() calls value.item()",
    ]
    assert lines[10].startswith("  value    ")
    assert [line[:6] for line in lines if re.match(r"  (why|fix):", line)] == ["  why:", "  fix:"]


def test_text_shortens_a_long_route_and_json_has_all_of_it(clip):
    calls = "".join(f"def step_{index}(value):\n    return step_{index + 1}(value)\n" for index in range(40))
    clip.write("ops/bounds.py", f"{calls}def step_40(value):\n    return value.item()\nresolve = step_0\n")
    steps = [line for line in clip.run().out.splitlines() if " calls" in line]
    assert len(steps) == 25
    assert steps[12].endswith("18 more calls")
    assert steps[-1].endswith("step_40() calls value.item()")
    assert len(clip.check().findings[0]["route"]) == 42


def test_concise(clip):
    first, verdict, *_ = clip.run("--format", "concise").out.splitlines()
    assert first.startswith("ops/bounds.py:2:12: error[sync-in-capture]: Clip declares")
    assert verdict == "1 finding."


def test_json_has_the_keys_of_the_interface(clip):
    document = clip.check().json
    assert (document["version"], document["unresolved"], document["errors"]) == (1, [], [])
    assert document["findings"][0]["route"] == [
        {"path": "ops/clip.py", "line": 10, "function": "Clip.execute"},
        {"path": "ops/bounds.py", "line": 6, "function": "resolve"},
        {"path": "ops/bounds.py", "line": 2, "function": "as_scalar"},
    ]
    (site,) = clip.run("sites", "--format", "json").json["sites"]
    assert site == {
        "path": "ops/bounds.py",
        "line": 2,
        "end_line": 2,
        "column": 12,
        "end_column": 24,
        "function": "as_scalar",
        "kind": "d2h",
        "api": "cupy.ndarray.item",
        "certainty": "certain",
        "guarded": False,
    }


def test_sites_exits_0_and_counts_on_request(clip):
    clip.write("wait.py", "import torch\ntorch.cuda.synchronize()\ntorch.cuda.synchronize()\n")
    run = clip.run("sites")
    assert run.code == 0
    assert run.out.splitlines()[0] == "ops/bounds.py:2:12: d2h cupy.ndarray.item in as_scalar (certain)"
    assert clip.run("sites", "--statistics", "--format", "json").json["statistics"] == {
        "kind": {"sync": 2, "d2h": 1},
        "call": {"torch.cuda.synchronize": 2, "cupy.ndarray.item": 1},
        "file": {"wait.py": 2, "ops/bounds.py": 1},
    }
    assert clip.run("sites", "--statistics").out.startswith("By kind\n  2  sync\n  1  d2h\n\nBy call\n")


def sarif_run(project, *arguments):
    (run,) = project.run(*arguments, "--format", "sarif").json["runs"]
    return run


def test_sarif_has_the_rule_the_span_and_the_route(clip):
    run = sarif_run(clip)
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "sync-in-capture"
    location = result["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "ops/bounds.py"
    assert location["region"] == {"startLine": 2, "startColumn": 12, "endLine": 2, "endColumn": 24}
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in steps] == [10, 6, 2]


def test_sarif_fingerprints_differ_between_findings_and_survive_edits(clip):
    def fingerprints():
        return [result["partialFingerprints"] for result in sarif_run(clip)["results"]]

    clip.edit("ops/bounds.py", "value.item()", "value.item() + value.item()")
    before = fingerprints()
    assert before[0] != before[1]
    clip.write("ops/bounds.py", "import os\n\n\n" + clip.read("ops/bounds.py").replace("value", "renamed"))
    assert fingerprints() == before


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="set SARIF_SCHEMA to a copy of OASIS's 2.1.0 schema")
@pytest.mark.parametrize("command", ["check", "sites"])
def test_sarif_is_valid_against_its_schema(clip, command):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text())
    clip.write("é b.py", "import cupy\ncupy.ones(1).get()\n").write("broken.py", "def (").write("binary.py", b"\0")
    clip.allowlist(table("scan", scope="all"), allow("gone.py::f"))
    log = clip.run(command, "--format", "sarif").json
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
    assert len(log["runs"][0]["results"]) >= 2
    assert not log["runs"][0]["invocations"][0]["executionSuccessful"]


def test_github_annotation(clip):
    annotation = clip.run("--format", "github").out.splitlines()[0]
    assert annotation.startswith(
        "::error file=ops/bounds.py,line=2,endLine=2,col=12,endColumn=24,title=sync-in-capture::"
    )
    assert "%0A  ops/clip.py:10: execute() calls resolve(x)%0A" in annotation


def test_sarif_has_what_github_reads(clip):
    (result,) = sarif_run(clip)["results"]
    assert "primaryLocationLineHash" in result["partialFingerprints"]
    assert result["message"]["text"].endswith("(see [promise](1))")
    assert [location["id"] for location in result["relatedLocations"]] == [1]
    for command in ("check", "sites"):
        for rule in sarif_run(clip, command)["tool"]["driver"]["rules"]:
            assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help"))


def test_github_is_told_of_the_annotations_that_it_will_not_show(clip):
    clip.edit("ops/bounds.py", "value.item()", ", ".join(["value.item()"] * 12))
    commands = [line for line in clip.run("--format", "github").out.splitlines() if line.startswith("::")]
    assert ["::ops/bounds.py:2: " in line for line in commands[:12]] == [False] * 10 + [True] * 2
    assert commands[12].startswith("::warning ") and commands[12].endswith("The log has 2 more.")


def test_code_hosts_get_paths_from_the_repositorys_root(project):
    project.write("python/ops/bounds.py", BOUNDS).write("python/ops/clip.py", CLIP).write(
        "python/allowlist.toml", "version = 1"
    )
    option = "--allowlist=python/allowlist.toml"
    assert project.check(option).findings[0]["path"] == "ops/bounds.py"
    assert project.run(option, "--format", "github").out.startswith("::error file=python/ops/bounds.py,")
    location = sarif_run(project, option)["results"][0]["locations"][0]
    assert location["physicalLocation"]["artifactLocation"]["uri"] == "python/ops/bounds.py"


AWKWARD_PATH = "a, b: 100%\x1b[2J\n::error.py"
AWKWARD_CALL = "read(x, '''{0} [b](1) %0A \x1b[31m \x07 \x9b \u202e [bold]\n::warning::''')"


@pytest.fixture
def awkward(project):
    source = (
        f"import cupy\ndef read(x, _): return x.item()  # \x1b]0;title\x07\ndef f(x: cupy.ndarray): {AWKWARD_CALL}\n"
    )
    return project.write(AWKWARD_PATH, source.encode())


@pytest.mark.parametrize("command", ["check", "sites"])
@pytest.mark.parametrize("form", ["text", "concise", "json", "sarif", "github"])
def test_no_control_character_is_printed_raw(awkward, command, form):
    run = awkward.run(command, "--root", "*.py::f", "--format", form)
    assert run.code == (1 if command == "check" else 0)
    assert all(line.isprintable() for line in run.out.split("\n"))
    assert sum(line.lstrip().startswith("::") for line in run.out.split("\n")) == (form == "github")


def test_source_text_stays_text(awkward):
    root = "--root=*.py::f"
    assert awkward.check(root).findings[0]["path"] == AWKWARD_PATH
    annotation = awkward.run(root, "--format", "github").out
    assert "file=a%2C b%3A 100%25\\x1b[2J%0A%3A%3Aerror.py," in annotation
    assert "%250A" in annotation
    step = sarif_run(awkward, root)["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"][0]["location"]
    assert "{{0}} \\[b\\](1)" in step["message"]["text"]
    assert re.fullmatch(r"[\w%.]+", step["physicalLocation"]["artifactLocation"]["uri"])


@pytest.mark.parametrize(
    ("line", "shown", "start"),
    [
        ("\treturn x.item()", "    return x.item()", 11),
        ("  return '漢字', x.item()", "  return '漢字', x.item()", 17),
        ("  return '\x07', x.item()", "  return '\\x07', x.item()", 17),
        (f"  return {'1 + ' * 99}x.item()", f"... {'1 + ' * 19}x.item()", 80),
    ],
)
def test_the_underline_is_beneath_the_site(project, line, shown, start):
    project.write("a.py", f"import cupy\ndef f(x: cupy.ndarray):\n{line}\n".encode())
    source, underline = project.run("--root", "a.py::f").out.splitlines()[3:5]
    assert source == f"3 | {shown}"
    assert underline.startswith(f"  | {' ' * start}^^^^^^^^ ")
