"""ONNX's node tests, through `runtime.backend`."""

import re

import numpy as np
import pytest
from onnx import defs

from runtime import ModelError, backend
from runtime.graph import contrib
from runtime.ops import OPERATORS
from tests.runtime.onnx_models import node_cases
from tests.runtime.onnx_models.models import ROOT, onnxruntime_outputs, reference_outputs
from tests.runtime.oracle import assert_matches

CLAIMED = node_cases.claimed_cases()


def by_name(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


@by_name(node_cases.runnable_cases())
def test_case_passes(case, device):
    prepared = backend.prepare(case.model, device.upper())
    for inputs, expected in case.data_sets:
        for _ in range(2):  # On a GPU, the second run is a replay.
            results = prepared.run(node_cases.arrays(inputs))
            assert_matches(results, node_cases.arrays(expected), **node_cases.tolerance(case))


@by_name([case for case in CLAIMED if node_cases.expected_refusal(case)])
def test_case_is_refused_at_load(case):
    with pytest.raises(ModelError, match=node_cases.expected_refusal(case)):
        backend.prepare(case.model)


@by_name([case for case in CLAIMED if node_cases.matching(node_cases.EXCLUDED, case)])
def test_excluded_case_gives_what_the_reference_evaluator_gives(case):
    feeds = node_cases.feeds_of(case)
    reference = reference_outputs(case.model, feeds)
    assert not np.allclose(reference[0], node_cases.arrays(case.data_sets[0][1])[0], case.rtol, case.atol)
    assert_matches(backend.run_model(case.model, feeds), reference, rtol=case.rtol)


@by_name([case for case in CLAIMED if node_cases.matching(node_cases.DISPUTED, case)])
def test_disputed_case_gives_what_onnxruntime_gives(case, device):
    feeds = node_cases.feeds_of(case)
    assert_matches(
        backend.run_model(case.model, feeds, device.upper()), onnxruntime_outputs(case.model, feeds), atol=1e-6
    )


def test_every_claimed_operator_has_a_passing_case():
    covered = {node.op_type for case in node_cases.runnable_cases() for node in case.model.graph.node}
    assert {name for name in [*OPERATORS, *node_cases.DEFINED] if defs.has(name)} <= covered


def test_the_manual_lists_exactly_the_claimed_operators():
    page = (ROOT / "docs/runtime/operators.md").read_text(encoding="utf-8")
    table = page.partition("## What is claimed")[2].partition("\n## ")[0]
    listed = {name for row in re.findall(r"^\| .* \| (.*) \|$", table, re.MULTILINE)[1:] for name in row.split(", ")}
    assert listed == {*OPERATORS, *contrib.DEFINED, *node_cases.DEFINED}
