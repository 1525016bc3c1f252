"""`Session(operators=...)`."""

import re

import numpy as np
import pytest

import runtime
from runtime import CaptureSupport, ModelError, Session
from tests.runtime.onnx_models.models import ROOT, normal, parse, segments_line
from tests.runtime.oracle import assert_matches

X = normal(2, 3)


class Threshold(runtime.Operator):
    op_type = "local.Threshold"

    @staticmethod
    def why_declined(node):
        return None if "level" in node.attributes else "it needs a level"

    @staticmethod
    def result_dtypes(node, dtypes):
        return [dtypes[0], np.dtype(bool)]

    def _bind(self, inputs):
        return [inputs.at(0).shape] * 2

    def execute(self, inputs, outputs, workspace):
        np.greater(inputs[0], self.node.attributes["level"], out=outputs[1])
        np.multiply(inputs[0], outputs[1], out=outputs[0])


class Reluctant(Threshold):
    def capture_support(self):
        return CaptureSupport.unsupported("it would rather not")


def model_with(attributes="<level = 0.5>"):
    return parse(f"""g (float[n, 3] x) => (float[n, 3] y, bool[n, 3] above) {{
        e = Abs (x) kept, above = local.Threshold {attributes} (e) y = Neg (kept) }}""")


@pytest.mark.parametrize(("operator", "segments"), [(Threshold, "1 graph, 0 eager"), (Reluctant, "2 graphs, 1 eager")])
def test_an_operator_of_another_domain(device, operator, segments):
    session = Session(model_with(), device, operators=[operator])
    for x in (X, -2 * X, X[:1]):
        assert_matches(session.run(None, {"x": x}), [-abs(x) * (abs(x) > 0.5), abs(x) > 0.5])
    assert segments_line(session) == segments
    with pytest.raises(ModelError, match="no kernel implements"):
        Session(model_with(), device)


def test_it_replaces_a_built_in_one_wherever_that_would_be_fused_or_folded(device):
    class Same(runtime.Operator):
        op_type = "Erf"

        def _bind(self, inputs):
            return inputs.shapes()

        def execute(self, inputs, outputs, workspace):
            outputs[0][...] = inputs[0]

    model = parse("""g (float[2, 3] x) => (float[2, 3] y, float z)
        <float root = {1.41421356237}, float one = {1}, float half = {0.5}> {
        a = Div (x, root) e = Erf (a) p = Add (e, one) g = Mul (x, p) y = Mul (g, half) z = Erf (one) }""")
    results = Session(model, device, operators=[Same]).run(None, {"x": X})
    assert_matches(results, [X * (X / np.float32(2**0.5) + 1) / 2, np.float32(1)], rtol=1e-6)


def test_the_manuals_example_runs():
    page = (ROOT / "docs/runtime/operators.md").read_text(encoding="utf-8").partition("## Your own")[2]
    names = {"model": parse("g (float[2, 3] x) => (float[2, 3] y) { y = my.ops.Scale <factor = 3.0> (x) }")}
    names["model"].opset_import.add(domain="my.ops", version=1)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert_matches(names["session"].run(None, {"x": X}), [3 * X])


def test_bad_operators_are_named():
    with pytest.raises(ModelError, match="it needs a level"):
        Session(model_with(""), "cpu", operators=[Threshold])
    with pytest.raises(TypeError, match="that set op_type"):
        Session(model_with(), "cpu", operators=[runtime.Operator])
    with pytest.raises(ValueError, match=r"two for 'local\.Threshold'"):
        Session(model_with(), "cpu", operators=[Threshold, Reluctant])
