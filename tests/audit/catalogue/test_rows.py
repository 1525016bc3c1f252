"""The rows are well formed, and the auditor says of each example what its row says."""

import ast
import re

import pytest

from audit.analysis.library.predicates import compile_when
from audit.analysis.library.results import compile_returns
from audit.analysis.library.signatures import signature
from audit.catalogue.loading import DATA, merge, read_sheets
from audit.catalogue.probe.bench import benches
from audit.catalogue.probe.claims import claims
from tests.audit.catalogue.statements import findings_by_function, findings_by_program, findings_by_statement

SHEETS = read_sheets(DATA)
CLAIMS = {path: list(claims(sheet)) for path, sheet in SHEETS.items()}
each_sheet = pytest.mark.parametrize("path", SHEETS)


@pytest.fixture(
    scope="module", params=[findings_by_statement, pytest.param(findings_by_program, marks=pytest.mark.exhaustive)]
)
def findings(request, tmp_path_factory):
    found = {}
    for bench in benches():
        statements = {claim.trial.statement for each in CLAIMS.values() for claim in each if claim.trial.bench == bench}
        # A default that one statement sets would count for the rest of its folder.
        setters = {each for each in statements if "set_default_" in each}
        found[bench] = {}
        for group in [statements - setters, *({each} for each in setters)]:
            found[bench] |= request.param(tmp_path_factory.mktemp("statements"), bench, sorted(group))
    return found


@each_sheet
def test_the_auditor_flags_what_breaks_with_its_kind_and_nothing_that_captures(path, findings):
    wrong = []
    for claim in CLAIMS[path]:
        kinds = {finding.kind for finding in findings[claim.trial.bench][claim.trial.statement]}
        if claim.kind not in kinds if claim.kind else kinds:
            wrong.append(f"{claim.trial.statement}: expected {claim.kind}, found {sorted(kinds)}")
    assert not wrong, "\n".join(wrong)


@each_sheet
def test_each_site_has_a_fix_an_example_and_a_twin_for_its_condition(path):
    for row in SHEETS[path].rows:
        for rule in row.sites:
            assert rule.fix and rule.breaks, row.names
            assert rule.captures or rule.when == "True", row.names


@each_sheet
def test_each_name_of_a_site_is_in_one_of_its_examples(path):
    missing = []
    for row in SHEETS[path].rows:
        examples = " ".join(statement for rule in row.sites for statement in rule.breaks)
        if row.sites and "$" not in examples:
            words = set(re.findall(r"\w+", examples))
            names = [name.rpartition(".")[2] for name in row.names.split()]
            missing += [name for name in names if name not in words and not name.startswith("__")]
    assert not missing


@each_sheet
def test_conditions_compile_and_speak_of_their_own_parameters(path):
    for row in SHEETS[path].rows:
        spec = signature(row.params)
        assert set(spec.annotations.values()) <= {"array", "bool", "data", "float", "index", "int", "str"}, row.names
        compile_returns(row.returns)
        for rule in row.sites:
            compile_when(rule.when)
            nodes = list(ast.walk(ast.parse(f"({rule.when})")))
            functions = {node.func.id for node in nodes if isinstance(node, ast.Call)}
            names = {node.id for node in nodes if isinstance(node, ast.Name)} - functions
            assert names <= {*spec.names, spec.star, spec.double_star}, row.names


@each_sheet
def test_each_file_names_the_versions_that_it_was_measured_on(path):
    assert SHEETS[path].measured or all(row.role == "kernel" for row in SHEETS[path].rows)
    assert all(re.fullmatch(r"\d+(\.\d+)+", version) for version in SHEETS[path].measured.values())


@pytest.mark.parametrize(
    ("registration", "reads"),
    [
        ("torch.library.impl('mine::peak', 'cuda', peak)", True),
        ("torch.library.impl(library, 'peak', 'CUDA')(peak)", True),
        ("torch.library.register_kernel('mine::peak', 'cuda', peak)", True),
        ("library.impl('peak', peak, dispatch_key='CUDA')", True),
        ("library.impl('peak', peak, 'Meta')", False),
    ],
)
def test_an_operator_is_followed_to_its_gpu_kernel(registration, reads, tmp_path):
    source = f"""
import torch
def peak(x: torch.Tensor):
    return x.max().item()
library = torch.library.Library("mine", "DEF")
{registration}
def case_peak(x):
    return torch.ops.mine.peak(x)
"""
    (tmp_path / "operators.py").write_text(source, encoding="utf-8")
    assert [finding.line for finding in findings_by_function(tmp_path, "operators")["case_peak"]] == [4] * reads


@pytest.mark.parametrize(("status", "runs_under_capture"), [("None", False), ("Active", True)])
def test_a_capture_status_is_a_guard_only_one_way_round(status, runs_under_capture, tmp_path):
    wanted = f"runtime.cudaStreamCaptureStatus.cudaStreamCaptureStatus{status}"
    statement = f"if runtime.cudaStreamIsCapturing(stream)[1] == {wanted}: runtime.cudaStreamSynchronize(stream)"
    assert bool(findings_by_statement(tmp_path, "bindings", [statement])[statement]) == runs_under_capture


def test_a_name_cannot_have_two_rows():
    with pytest.raises(ValueError, match=r"defines triton\.jit twice"):
        merge([SHEETS["triton.toml"]] * 2)


def test_a_misspelt_key_names_its_file(tmp_path):
    (tmp_path / "mine.toml").write_text('measured = {}\nbenches = []\n[[row]]\nnmaes = "f"\n', encoding="utf-8")
    with pytest.raises(ValueError, match=r"mine\.toml.*nmaes"):
        read_sheets(tmp_path)
