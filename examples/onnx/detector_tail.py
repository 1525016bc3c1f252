"""A detector's post-processing, checked against onnxruntime: as the model has it, then bounded, as one graph."""

from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

import runtime

MODEL = Path(__file__).with_suffix(".onnxtxt")

random = np.random.default_rng(0)
centres, sizes = random.uniform(0, 640, (1, 2, 8400)), random.uniform(40, 300, (1, 2, 8400))
logits = random.normal(-6, 1.5, (1, 80, 8400))
feeds = {"head": np.concatenate([centres, sizes, logits], axis=1).astype(np.float32)}

oracle = onnxruntime.InferenceSession(onnx.parser.parse_model(MODEL.read_text()).SerializeToString())
expected = oracle.run(None, feeds)

session = runtime.Session(MODEL)
for result, wanted in zip(session.run(None, feeds), expected, strict=True):
    np.testing.assert_allclose(result, wanted, rtol=1e-6, strict=True)
print(session.explain(), end="\n\n")

bounded = runtime.Session(MODEL, capture="require", bounds={"selected": 1000})
*padded, count = bounded.run(None, feeds)
for result, wanted in zip(padded, expected, strict=True):
    np.testing.assert_allclose(result[:count], wanted, rtol=1e-6, strict=True)
print(bounded.explain(), end="\n\n")
print(f"{count} detections, equal to onnxruntime's")
