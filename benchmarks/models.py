"""Latency of whole models on a GPU: MiniLM beside PyTorch, and a detector's tail.

    python benchmarks/models.py [MINILM.onnx]

Each time is the median wall time of a call with device inputs, to a final synchronize. Answers are checked against
onnxruntime's on the CPU first. Everything computes in float32, without TF32.
"""

import statistics
import sys
import time
from pathlib import Path

import cupy
import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from onnx import numpy_helper

import runtime

DETECTOR = Path(__file__).parents[1] / "examples" / "onnx" / "detector_tail.onnxtxt"
LAYERS, HEADS, WIDTH = 6, 12, 384
REPEATS = 100


def microseconds(call):
    """The median, and the first and last decile."""
    times = []
    for _ in range(5 + REPEATS):
        start = time.perf_counter()
        call()
        cupy.cuda.runtime.deviceSynchronize()
        times.append(1e6 * (time.perf_counter() - start))
    deciles = statistics.quantiles(times[5:], n=10)
    return deciles[4], deciles[0], deciles[-1]


def report(title, calls, check):
    print(f"\n{title}\n\n| | median, µs | 10% to 90% | speed-up |\n|---|---|---|---|")
    baseline = None
    for name, call in calls.items():
        call()
        check(call())
        median, low, high = microseconds(call)
        baseline = baseline or median
        print(f"| {name} | {median:,.0f} | {low:,.0f} to {high:,.0f} | {baseline / median:.1f}x |")


class TorchEncoder:
    """The same weights under PyTorch's fused linear, attention and layer norm."""

    def __init__(self, model):
        self.weights = {each.name: torch.tensor(numpy_helper.to_array(each)).cuda() for each in model.graph.initializer}
        for node in model.graph.node:
            if node.op_type == "MatMul" and node.input[1] in self.weights:
                name = node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
                self.weights[name] = self.weights[node.input[1]].T.contiguous()

    def linear(self, name, x):
        return F.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name, x):
        scale, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return F.layer_norm(x, (WIDTH,), scale, bias, 1e-12)

    def __call__(self, input_ids, attention_mask, token_type_ids):
        batch, length = input_ids.shape
        x = F.embedding(input_ids, self.weights["embeddings.word_embeddings.weight"])
        x = x + F.embedding(token_type_ids, self.weights["embeddings.token_type_embeddings.weight"])
        x = self.norm("embeddings", x + self.weights["embeddings.position_embeddings.weight"][:length])
        mask = (1.0 - attention_mask[:, None, None, :]) * -1e30
        for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
            projected = [self.linear(f"{layer}.attention.self.{part}", x) for part in ("query", "key", "value")]
            by_head = [each.view(batch, length, HEADS, -1).transpose(1, 2) for each in projected]
            context = F.scaled_dot_product_attention(*by_head, mask).transpose(1, 2).reshape(x.shape)
            x = self.norm(f"{layer}.attention.output", x + self.linear(f"{layer}.attention.output.dense", context))
            hidden = F.gelu(self.linear(f"{layer}.intermediate.dense", x))
            x = self.norm(f"{layer}.output", x + self.linear(f"{layer}.output.dense", hidden))
        return [x]


def graphed(encoder, feeds):
    """As a session does, it copies the feeds in and the result out."""
    static = {name: feed.clone() for name, feed in feeds.items()}
    encoder(**static)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (result,) = encoder(**static)

    def replay():
        for name, feed in feeds.items():
            static[name].copy_(feed)
        graph.replay()
        return [result.clone()]

    return replay


def minilm(path, batch, length):
    ids = np.random.default_rng(0).integers(0, 30_522, (batch, length))
    host = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    (expected,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, host)
    feeds = {name: cupy.asarray(feed) for name, feed in host.items()}
    tensors = {name: torch.from_dlpack(feed) for name, feed in feeds.items()}
    off, auto = runtime.Session(path, "cuda", "off"), runtime.Session(path, "cuda", "require")
    encoder = TorchEncoder(onnx.load(path))
    calls = {
        'Session, `capture="off"`': lambda: off.run(None, feeds),
        "Session, replayed": lambda: auto.run(None, feeds),
        "PyTorch, eager": lambda: encoder(**tensors),
        "PyTorch, `torch.cuda.graph`": graphed(encoder, tensors),
    }

    def check(results):
        np.testing.assert_allclose(cupy.from_dlpack(results[0]).get(), expected, atol=1e-4, rtol=0)

    report(f"MiniLM, batch {batch}, {length} tokens", calls, check)


def detector():
    random = np.random.default_rng(0)
    head = np.concatenate([random.uniform(40, 600, (1, 4, 8400)), random.normal(-6, 1.5, (1, 80, 8400))], 1, dtype="f")
    model = onnx.parser.parse_model(DETECTOR.read_text()).SerializeToString()
    expected = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, {"head": head})
    feeds = {"head": cupy.asarray(head)}
    sessions = {
        '`capture="off"`': runtime.Session(model, "cuda", "off"),
        '`capture="auto"`': runtime.Session(model, "cuda"),
        '`bounds={"selected": 1000}`': runtime.Session(model, "cuda", "require", bounds={"selected": 1000}),
    }

    def check(results):
        for result, wanted in zip(results, expected, strict=False):
            np.testing.assert_allclose(result[: len(wanted)].get(), wanted, rtol=1e-6)

    calls = {name: lambda session=session: session.run(None, feeds) for name, session in sessions.items()}
    report(f"Detector tail, 8,400 boxes, 80 classes, {len(expected[0])} detections", calls, check)


def main():
    if len(sys.argv) > 1:
        path = sys.argv[1]
    else:
        from huggingface_hub import hf_hub_download

        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    print(f"{torch.cuda.get_device_name()}, CuPy {cupy.__version__}, PyTorch {torch.__version__}")
    with torch.no_grad():
        minilm(path, 1, 32)
        minilm(path, 32, 128)
    detector()


if __name__ == "__main__":
    main()
