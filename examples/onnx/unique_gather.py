"""Unique feeding Gather, checked against onnx.reference. Capture resumes where the shapes are fixed again."""

from pathlib import Path

import numpy as np
import onnx.parser
from onnx.reference import ReferenceEvaluator

import runtime

MODEL = Path(__file__).with_suffix(".onnxtxt")

random = np.random.default_rng(0)
feeds = {
    "ids": random.integers(0, 50, 200),
    "table": random.normal(size=(50, 16)).astype(np.float32),
    "projection": random.normal(size=(16, 8)).astype(np.float32),
}

session = runtime.Session(MODEL)
distinct, features = session.run(None, feeds)

expected = ReferenceEvaluator(onnx.parser.parse_model(MODEL.read_text())).run(None, feeds)
np.testing.assert_array_equal(distinct, expected[0], strict=True)
np.testing.assert_allclose(features, expected[1], atol=1e-5, strict=True)
print(session.explain(), end="\n\n")
print(f"{len(distinct)} distinct ids, equal to onnx.reference's")
