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


def rules_found(folder, helper, source, callee, others):
    caller = f"from {source} import {callee.partition('.')[0]}\ndef install():\n    {callee}"
    files = {f"user_{number}.py": f"class Own: ...\n{caller}(Own, {{}})" for number in range(others)}
    files |= {**PROJECT, "helper.py": helper}
    files["patches.py"] = f"import ops\nfrom slow import slow\n{caller}(ops, {{'act': slow}})"
    lines = {path: tuple(map(specs.Line, text.splitlines())) for path, text in files.items()}
    _, output, _ = specs.run(specs.Spec(folder, files=lines), folder)
    return {each["rule"] for each in output["findings"]}


@pytest.mark.parametrize(("helper", "callee"), [(FUNCTION, "patch"), (METHOD, "PATCHER.patch")])
@pytest.mark.parametrize("source", ["helper", "hub"])
@pytest.mark.parametrize(("others", "rule"), [(BUDGET - 2, "sync-in-capture"), (BUDGET, "analysis-limit")])
def test_a_table_of_patches(tmp_path, helper, source, callee, others, rule):
    assert rules_found(tmp_path, helper, source, callee, others) == {rule}
