"""A patch fails the check however many files call its helper. A page has no room for that many."""

import pytest

from audit.limits import Limits
from tests.audit.specs import spec as specs

BUDGET = Limits().caller_files
FUNCTION = """
def patch(target, table):
    for name, function in table.items():
        setattr(target, name, function)
"""
METHOD = """
class Patcher:
    def patch(self, target, table):
        for name, function in table.items():
            setattr(target, name, function)

PATCHER = Patcher()
"""
PROJECT = {
    "allowlist.toml": 'version = 1\n[[root]]\nfunction = "main.py::step"',
    "main.py": "import ops\ndef step(x):\n    return ops.act(x)",
    "ops.py": "def act(x):\n    return x.relu()",
    "slow.py": "import torch\ndef slow(x):\n    torch.cuda.synchronize()",
    "hub.py": "from helper import *",
}


def check(folder, files):
    lines = {path: tuple(map(specs.Line, text.splitlines())) for path, text in (PROJECT | files).items()}
    _, output, _ = specs.run(specs.Spec(folder, files=lines), folder)
    return {each["rule"] for each in output["findings"]}


def rules_found(folder, helper, source, callee, others, other=""):
    caller = f"from {source} import {callee.partition('.')[0]}\ndef install():\n    {callee}"
    files = {f"user_{number}.py": other or f"class Own: ...\n{caller}(Own, {{}})" for number in range(others)}
    files["helper.py"] = helper
    files["patches.py"] = f"import ops\nfrom slow import slow\n{caller}(ops, {{'act': slow}})"
    return check(folder, files)


@pytest.mark.parametrize(("helper", "callee"), [(FUNCTION, "patch"), (METHOD, "PATCHER.patch")])
@pytest.mark.parametrize("source", ["helper", "hub"])
@pytest.mark.parametrize(("others", "rule"), [(BUDGET - 2, "sync-in-capture"), (BUDGET, "analysis-limit")])
def test_a_table_of_patches(tmp_path, helper, source, callee, others, rule):
    assert rules_found(tmp_path, helper, source, callee, others) == {rule}


@pytest.mark.parametrize("source", ["helper", "hub"])
def test_files_that_call_a_namesake_do_not_use_up_the_budget(tmp_path, source):
    other = "def edit(client):\n    client.patch('/items', {})"
    assert rules_found(tmp_path, FUNCTION, source, "patch", BUDGET + 1, other) == {"sync-in-capture"}


@pytest.mark.parametrize(
    "patches",
    [
        "import hub\ndef install():\n    hub.patch(ops, TABLE)",
        "import holder\ndef install():\n    holder.helper.patch(ops, TABLE)",
        "from getter import get\ndef install():\n    get().patch(ops, TABLE)",
    ],
)
def test_a_caller_that_does_not_import_the_helper_is_kept(tmp_path, patches):
    files = {f"user_{number}.py": "def edit(client):\n    client.patch()" for number in range(BUDGET + 1)}
    files |= {"helper.py": FUNCTION, "holder.py": "import helper"}
    files |= {"getter.py": "import helper\ndef get():\n    return helper"} if "getter" in patches else {}
    files["patches.py"] = f"import ops\nfrom slow import slow\nTABLE = {{'act': slow}}\n{patches}"
    assert check(tmp_path, files) == {"analysis-limit" if "getter" in patches else "sync-in-capture"}


def test_two_helpers_that_swap_their_arguments(tmp_path):
    patches = """
import ops
from slow import slow
def patch(target, first, second, turns):
    target.act = first
    if turns:
        swap(target, first, second, turns - 1)
def swap(target, first, second, turns):
    patch(target, second, first, turns)
def install():
    patch(ops, abs, slow, 3)
"""
    assert "sync-in-capture" in check(tmp_path, {"patches.py": patches})


@pytest.mark.parametrize(
    ("hub", "callee"),
    [
        ("import helper\npatch = helper.patch", "hub.patch"),
        ("from helper import patch as first\npatch = first", "hub.patch"),
        ("import importlib\nNAME = 'helper'\ndef get():\n    return importlib.import_module(NAME)", "hub.get().patch"),
    ],
)
def test_a_helper_that_gets_about_without_an_import(tmp_path, hub, callee):
    files = {f"user_{number}.py": "def edit(client):\n    client.patch()" for number in range(BUDGET + 1)}
    patches = f"import hub, ops\nfrom slow import slow\ndef install():\n    {callee}(ops, {{'act': slow}})"
    assert check(tmp_path, files | {"helper.py": FUNCTION, "hub.py": hub, "patches.py": patches}) == {"analysis-limit"}


@pytest.mark.parametrize(("path", "target"), [("helper", "self"), ("test_helper", "target")])
def test_no_name_excuses_a_helper(tmp_path, path, target):
    caller = f"from {path} import patch\ndef install(own):\n    patch(own, {{}})"
    files = {f"user_{number}.py": caller for number in range(BUDGET + 1)}
    assert check(tmp_path, files | {f"{path}.py": FUNCTION.replace("target", target)}) == {"analysis-limit"}
