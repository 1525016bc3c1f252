"""A real sentence encoder. `MINILM_ONNX` names a local copy, for a machine that can't reach huggingface.co."""

import os

import numpy as np
import onnxruntime
import pytest

from runtime import Session
from runtime.counters import counting
from tests.runtime.onnx_models.models import onnxruntime_session, segments_line
from tests.runtime.oracle import assert_matches


@pytest.fixture(scope="module")
def model():
    if "MINILM_ONNX" in os.environ:
        return os.environ["MINILM_ONNX"]
    import huggingface_hub

    try:
        return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"cannot download Xenova/all-MiniLM-L6-v2: {error}")


def tokens(batch, length, seed):
    random = np.random.default_rng(seed)
    return {
        "input_ids": random.integers(0, 30_522, (batch, length)),
        "attention_mask": (np.arange(length) < random.integers(1, length + 1, (batch, 1))).astype(np.int64),
        "token_type_ids": random.integers(0, 2, (batch, length)),
    }


def test_is_one_graph_and_equals_onnxruntime(model, device):
    session, oracle = Session(model, device, "require"), onnxruntime_session(model)
    with counting() as spent:
        for seed, shape in enumerate([(3, 17), (1, 32), (3, 17), (1, 32), (3, 17)]):
            feeds = tokens(*shape, seed)
            assert_matches(session.run(None, feeds), oracle.run(None, feeds), atol=1e-4)
    assert segments_line(session) == "1 graph, 0 eager"
    assert (spent.graph_captures, spent.graph_replays) == ((2, 3) if device == "cuda" else (0, 0))

    feeds["input_ids"][2, 5] = 30_522
    with pytest.raises(IndexError, match=r"word_embeddings/Gather.*index 30522"):
        session.run(None, feeds)


def test_as_onnxruntimes_optimizer_writes_it(model, device, tmp_path):
    options, feeds = onnxruntime.SessionOptions(), tokens(2, 9, seed=0)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.intra_op_num_threads = 1
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    expected = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, feeds)
    assert_matches(Session(tmp_path / "optimized.onnx", device, "require").run(None, feeds), expected, atol=1e-4)
