"""Which environment is read, and how a finding in one of its packages is reported."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

import audit
from tests.audit.end_to_end.harness import dismiss, table

PACKAGES = "../environment/lib/python3.11/site-packages"
STEPS = "".join(f"def step_{n}(x):\n    return step_{n + 1}(x)\n" for n in range(6))
POOLING = f"{STEPS}def step_6(x):\n    return x.max().item()\n"
MODEL = "import torch\nimport pooling\n\ndef forward(x: torch.Tensor):\n    return pooling.step_0(x)\n"
ROOT = table("root", function="model.py::forward")
OPTION = "--python=../environment"


@pytest.fixture
def installed(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project.write("../environment/pyvenv.cfg", "").write("../environment/bin/python", "")
    project.write(f"{PACKAGES}/pooling/__init__.py", POOLING)
    project.write(f"{PACKAGES}/pooling-2.1.dist-info/METADATA", "Name: pooling\nVersion: 2.1\n")
    project.write(f"{PACKAGES}/pooling-2.1.dist-info/RECORD", "pooling/__init__.py,,\n")
    return project.write("model.py", MODEL).allowlist(ROOT)


def test_each_way_to_name_the_environment(installed):
    assert installed.check().rules == ["unresolved-call"]
    assert installed.check(OPTION).rules == installed.check(f"{OPTION}/bin/python").rules == ["sync-in-capture"]
    assert audit.check(python=Path("../environment")).findings[0].package.version == "2.1"
    installed.allowlist(table("scan", python="../environment"), ROOT).write("sub/a.py", "")
    os.chdir("sub")
    assert installed.check().rules == ["sync-in-capture"]
    assert "`nowhere` does not exist" in installed.check("--python", "nowhere").err


def test_the_hooks_own_environment_does_not_hide_the_projects(installed, monkeypatch):
    os.rename("../environment", ".venv")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert installed.check().rules == ["sync-in-capture"]


def test_json_leads_to_the_real_file_and_names_the_package(installed):
    (finding,) = installed.check(OPTION).findings
    real = str(Path(PACKAGES, "pooling/__init__.py").resolve())
    assert (finding["path"], finding["route"][-1]["path"]) == (real, real)
    assert finding["site"] == "pooling/__init__.py::step_6"
    assert finding["package"] == {"name": "pooling", "version": "2.1"}


def test_text_shows_the_site_and_the_users_line(installed):
    lines = installed.run(OPTION).out.splitlines()
    assert lines[1] == "  --> pooling/__init__.py:14:12 (pooling 2.1)"
    assert lines[6:9] == ["  ::: model.py:5:12", "   |", " 5 |     return pooling.step_0(x)"]
    assert any(line.endswith("4 more calls") for line in lines)
    assert not any("site-packages" in line for line in lines)


def test_annotations_sit_on_the_users_line(installed):
    assert installed.run(OPTION, "--format=concise").out.startswith("model.py:5:12: ")
    annotation = installed.run(OPTION, "--format=github").out
    assert annotation.startswith("::error file=model.py,line=5,") and "at pooling/__init__.py:14" in annotation
    (result,) = installed.run(OPTION, "--format=sarif").json["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "model.py"
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "pooling/__init__.py"


def test_an_entry_for_an_installed_site_lasts_while_the_site_is_or_may_be_reached(installed):
    installed.allowlist(ROOT, dismiss("pooling/__init__.py::step_6"))
    assert installed.check(OPTION).rules == []
    assert installed.check().rules == ["unresolved-call"]
    assert installed.edit("model.py", "pooling.step_0(x)", "x").check(OPTION).rules == ["stale-entry"]


def test_calls_into_one_missing_package_are_one_finding_with_one_dismissal(installed):
    installed.write("model.py", MODEL.replace("(x)\n", "(other(x))\n\ndef other(x):\n    return pooling.step_1(x)\n"))
    (finding,) = installed.check().findings
    assert finding["message"] == "captured code makes 2 calls into pooling, which is not installed"
    assert "--python" in finding["fix"] and "[scan] python" in finding["fix"]
    assert installed.allowlist(ROOT, dismiss(finding["site"], rule="unresolved-call")).check().rules == []


def test_init_records_an_environment_inside_the_project(installed):
    os.remove("allowlist.toml")
    os.rename("../environment", "env")
    assert installed.run("init", "--python", "env", "--root", "model.py::forward").code == 0
    assert tomllib.loads(installed.read("allowlist.toml"))["scan"]["python"] == "env"
    assert installed.check().rules == []


@pytest.mark.parametrize(("decorator", "use"), [("@property", "base.size"), ("", "base.size()")])
@pytest.mark.parametrize(("files", "rule"), [(3, "sync-in-capture"), (20, "analysis-limit")])
def test_overrides_in_a_package_are_followed_or_reported_as_cut(installed, decorator, use, files, rule):
    size = f"    {decorator}\n    def size(self):\n        return"
    installed.write(f"{PACKAGES}/pooling/__init__.py", f"class Base:\n{size} 1\n")
    for index in range(files):
        child = f"class Child(Base):\n{size} torch.ones(1, device='cuda').item()\n"
        installed.write(f"{PACKAGES}/pooling/child_{index}.py", f"import torch\nfrom pooling import Base\n{child}")
    installed.write("model.py", f"from pooling import Base\n\ndef forward(base: Base):\n    return {use}\n")
    assert set(installed.check(OPTION).rules) == {rule}


@pytest.mark.parametrize(
    "use", ["base.layer(x)", "base.__class__.check(x)", "[each.check(x) for each in Base.__subclasses__()]"]
)
def test_what_unread_subclasses_may_put_in_place_of_a_callee_is_reported_as_cut(installed, use):
    base = "class Base:\n    check = staticmethod(lambda x: x)\n"
    base += "    def __init__(self):\n        self.layer = torch.nn.ReLU()\n"
    installed.write(f"{PACKAGES}/pooling/__init__.py", f"import torch\n{base}")
    for index in range(20):
        installed.write(f"{PACKAGES}/pooling/child_{index}.py", "from pooling import Base\nclass Child(Base): ...\n")
    installed.write("model.py", f"from pooling import Base\n\ndef forward(base: Base, x):\n    return {use}\n")
    assert installed.check(OPTION).rules == ["analysis-limit"]


@pytest.mark.parametrize(("size", "rules"), [("torch.ones(1, device='cuda')", ["analysis-limit"]), ("4", [])])
def test_an_array_that_an_unread_subclass_may_keep_in_place_of_a_number_is_reported_as_cut(installed, size, rules):
    installed.write(f"{PACKAGES}/pooling/__init__.py", "class Base:\n    def __init__(self):\n        self.size = 3\n")
    for index in range(20):
        child = f"class Child(Base):\n    def __init__(self):\n        self.size = {size}\n"
        installed.write(f"{PACKAGES}/pooling/child_{index}.py", f"import torch\nfrom pooling import Base\n{child}")
    installed.write("model.py", "from pooling import Base\n\ndef forward(base: Base):\n    return int(base.size)\n")
    assert installed.check(OPTION).rules == rules
