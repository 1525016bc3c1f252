"""What must not change the findings: layout, comments, the names of locals, and the cache."""

import ast
import os
import random
import shutil
import subprocess
import symtable

import pytest

from tests.audit.end_to_end.harness import COMMAND, REPOSITORY, allow, table
from tests.audit.specs import spec as specs

SEEDS = range(3)
COMMENTS = [
    "# x.item()",
    "# if not torch.cuda.is_current_stream_capturing():",
    '# return CaptureSupport.unsupported("no")',
    "# noqa  type: ignore",
    "# é \u2028 \\",
]


def reformat(text, chance):
    """The same tree with other quotes, brackets, indentation and line endings, and no comments."""
    unit = chance.choice(["\t", " ", "  ", "        "])
    lines = []
    for line in ast.unparse(_Undocument().visit(ast.parse(text))).split("\n"):
        code = line.lstrip(" ")
        if code.startswith("return ") and chance.random() < 0.5:
            code = f"return (\n{code.removeprefix('return ')}\n)"
        elif code.startswith("if ") and chance.random() < 0.5:
            code = f"if \\\n(({code.removeprefix('if ').removesuffix(':')})) :"
        lines += [""] * chance.randrange(2) + [unit * ((len(line) - len(line.lstrip(" "))) // 4) + code]
    return "\n".join(lines).replace("\n", chance.choice(["\n", "\r\n"]))


def comment(text, chance):
    lines = ast.unparse(_Undocument().visit(ast.parse(text))).split("\n")
    return "\n".join(f"{chance.choice(COMMENTS)}\n{line}  {chance.choice(COMMENTS)}" for line in lines)


def rename(text, chance):
    """Each name that is only ever an assigned local gets a new one, unless `host_names` may give it a meaning."""
    local, other, pending = set(), set(), [symtable.symtable(text, "", "exec")]
    while pending:
        scope = pending.pop()
        pending += scope.get_children()
        for symbol in scope.get_symbols():
            is_local = scope.get_type() == "function" and (symbol.is_local() or symbol.is_free())
            (local if is_local and not symbol.is_parameter() else other).add(symbol.get_name())
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name | ast.Attribute):
            other.update([getattr(node, "name", None), getattr(node, "asname", None), getattr(node, "rest", None)])
            other.update(node.names if isinstance(node, ast.Nonlocal) else ())
    free = sorted(name for name in local - other if not {"cpu", "host", "np"} & set(name.split("_")))
    names = {name: f"v{number}" for name, number in zip(free, chance.sample(range(10_000), len(free)), strict=True)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)


class _Undocument(ast.NodeTransformer):
    """Docstrings are all that `ast.unparse` spreads over several lines."""

    def visit_Expr(self, node):
        return ast.Pass() if isinstance(node.value, ast.Constant) else node


def fill(project):
    """The labelled cases, the examples and the guards, with everything in them captured."""
    for path in (REPOSITORY / "tests/audit/measured/cases").glob("*.py"):
        shutil.copy(path, project.folder)
    for package in ("cupy_project/imaging", "torch_project/decoder"):
        shutil.copytree(REPOSITORY / "examples" / package, project.folder / package.partition("/")[2])
    for number, spec in enumerate(specs.read(specs.FOLDER / "guards.md")):
        project.write(f"guard_{number}.py", spec.source("main.py"))
    project.allowlist(table("scan", scope="all"), table("root", function="*_cases.py::case_*"))


def findings_without_positions(project):
    run = project.check("--no-cache")
    assert run.code == 1, run.err
    keys = "rule", "site", "owners", "kind", "api", "certainty"
    # An unresolved call is known by its own text, which holds local names.
    findings = [each | {"api": None} if each["rule"] == "unresolved-call" else each for each in run.findings]
    return [[*map(each.get, keys), [step["function"] for step in each["route"]]] for each in findings]


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", SEEDS)
def test_layout_comments_and_local_names_change_no_finding(project, seed):
    fill(project)
    expected = findings_without_positions(project)
    assert len(expected) > 150
    chance = random.Random(seed)
    for path in sorted(project.folder.rglob("*.py")):
        change = chance.choice([reformat, comment])
        path.write_bytes(change(rename(path.read_text(), chance), chance).encode())
    assert findings_without_positions(project) == expected


# Each file has a first text that keeps the contract, and others that change a finding in some other file.
VERSIONS = {
    "lib/__init__.py": ["from lib.safe import finish", "from lib.reads import finish", ""],
    "lib/safe.py": ["def finish(x): return x", "def finish(x): return x.item()", "def finish(x):\n  return x.tolist("],
    "lib/reads.py": ["def finish(x): return x.tolist()", "\n\ndef finish(x): return int(x)", None],
    "lib/flags.py": [
        "import torch\ndef busy(): return torch.cuda.is_current_stream_capturing()\nDEBUG = False",
        "def busy(): return False\nDEBUG = False",
        "import torch\ndef busy(): return torch.cuda.is_current_stream_capturing()\nDEBUG = True",
    ],
    "base.py": [
        "class Base:\n    def capture_support(self): return False\n    def step(self, x): return x",
        "class Base:\n    def capture_support(self): return True\n    def step(self, x): return x",
        "class Base:\n    def step(self, x): return x.item()",
    ],
    "child.py": [None, "from base import Base\nclass Child(Base):\n    def step(self, x): return x.item()", "x = 1"],
    "switch.py": [None, "from lib import flags\ndef enable(): flags.DEBUG = True"],
    "register.py": [
        None,
        "import torch\n@torch.library.custom_op('lib::op', mutates_args=())\ndef op(x): return x.item()",
    ],
    "caller.py": [None, "import torch, model\ndef run(): return model._size(torch.ones(1, device='cuda'))"],
    "model.py": [
        """
        import torch
        import lib
        from base import Base
        from lib import flags

        def _size(x): return int(x)

        def forward(x: torch.Tensor, layer: Base):
            if not flags.busy(): x.item()
            if flags.DEBUG: x.tolist()
            return torch.ops.lib.op(lib.finish(layer.step(x)))

        class Count(Base):
            def execute(self, x: torch.Tensor): return x.item()
        """
    ],
    "allowlist.toml": [
        "\n".join(["version = 1", *tables])
        for root in [table("root", function="model.py::forward")]
        for tables in (
            [root, allow("model.py::Count.execute", "model.py::Count")],
            [table("scan", scope="all"), root],
            [table("root", function="model.py::forward", assume=["not flags.DEBUG"], exits=["lib/safe.py::*"])],
        )
    ],
}


def choose(project, path, text):
    if text is None:
        (project.folder / path).unlink(missing_ok=True)
    else:
        project.write(path, text)


@pytest.fixture
def versioned(project):
    for path, texts in VERSIONS.items():
        choose(project, path, texts[0])
    return project


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", SEEDS)
def test_a_cached_run_equals_a_cold_one_after_any_edits(versioned, seed):
    chance, seen = random.Random(seed), set()
    for _ in range(30):
        path = chance.choice(list(VERSIONS))
        choose(versioned, path, chance.choice(VERSIONS[path]))
        arguments = chance.choice([("check",), ("check",), ("check", "model.py"), ("sites",)])
        run = versioned.run(*arguments, "--format", "json")
        assert run == versioned.run(*arguments, "--format", "json", "--no-cache")
        seen.add(run)
    assert len(seen) > 8


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: data[::-1]],
    ids=["emptied", "cut short", "one bit", "garbled"],
)
def test_a_damaged_cache_is_a_miss(versioned, damage):
    choose(versioned, "lib/safe.py", VERSIONS["lib/safe.py"][1])
    expected = versioned.check()
    for path in (versioned.folder / ".audit_cache").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert "sync-in-capture" in expected.rules
    assert versioned.check() == expected


def test_a_cache_that_cannot_be_written(versioned):
    versioned.write(".audit_cache", "a file, which not even root can write into")
    assert versioned.check() == versioned.check("--no-cache")


def test_runs_at_once_share_a_cache(versioned):
    expected = versioned.check("--no-cache")
    runs = [subprocess.Popen([*COMMAND, "--format", "json"], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [run.communicate(timeout=120)[0] for run in runs] == [expected.out] * 3
    assert versioned.check() == expected


def test_another_catalogue_or_auditor_does_not_reuse_the_cache(project, tmp_path):
    auditor = tmp_path / "installed/audit"
    shutil.copytree(REPOSITORY / "audit", auditor)
    project.write("a.py", "import fused\ndef step(x): return fused.count(x)")

    def check():
        variables = os.environ | {"PYTHONPATH": str(auditor.parent)}
        return project.spawn("--root", "a.py::step", "--format", "json", env=variables).rules

    assert check() == ["unresolved-call"]
    row = table("row", names="fused.count") + '[[row.sites]]\nkind = "sync"'
    (auditor / "catalogue/data/fused.toml").write_text(f"measured = {{}}\nbenches = []\n{row}")
    assert check() == ["sync-in-capture"]
    before = project.snapshot()
    (auditor / "version.py").write_text('__version__ = "0"')
    assert check() == ["sync-in-capture"]
    assert all(project.snapshot()[path] != data for path, data in before.items() if len(path.name) == 32)
