import numpy as np
import pytest
from onnx import helper

from runtime import backend
from runtime.session import why_no_gpu
from tests.runtime.onnx_models.models import parse

MODEL = parse("g (int64[n] x) => (int64[n] y) { y = Neg (x) }")
X = np.array([2, 1, 1])


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_inputs_by_position_or_name(device, inputs):
    results = backend.run_model(MODEL, inputs, "CUDA:0" if device == "cuda" else "CPU", rtol=0.1, capture="off")
    assert results[0].tolist() == results["y"].tolist() == [-2, -1, -1]


def test_run_node_leaves_out_omitted_outputs():
    values, counts = backend.run_node(helper.make_node("Unique", ["x"], ["y", "", "", "c"], sorted=0), [X])
    assert (values.tolist(), counts.tolist()) == ([2, 1], [1, 2])


def test_what_is_supported():
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA:99")
    assert backend.supports_device("CUDA") == (why_no_gpu() is None)
    assert backend.is_compatible(MODEL)
    assert not backend.is_compatible(parse("g (float[2, 2] x) => (float y) { y = Det (x) }"))


def test_bad_calls():
    with pytest.raises(ValueError, match=r"got 2 inputs, but the model takes \['x'\]"):
        backend.run_model(MODEL, [X, X])
    with pytest.raises(ValueError, match="not 'TPU'"):
        backend.prepare(MODEL, "TPU")
