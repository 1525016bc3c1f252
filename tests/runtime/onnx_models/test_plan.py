"""Folding, segments, buffers and transfers. The CPU makes the plan that a GPU does, so most of it runs on both."""

import re

import numpy as np
import pytest

from runtime import Session
from runtime.counters import counting
from tests.runtime.onnx_models.models import normal, onnxruntime_outputs, parse, segments_line
from tests.runtime.oracle import assert_matches

CONSTANTS = "<int64[1] zero = {0}, int64[1] one = {1}, int64[1] flat = {-1}, int64[1] two = {2}, int64 first = {0}>"
CASES = {
    "shape arithmetic folds": (
        "1 graph, 0 eager",
        "s = Shape (x) n = Slice (s, zero, one) to = Concat <axis = 0> (flat, n) r = Reshape (x, to) y = Relu (r)",
    ),
    "only a shape": ("0 graphs, 0 eager", "s = Shape (x) y = Cast <to = 1> (s)"),
    "only a view": ("0 graphs, 0 eager", "y = Reshape (x, flat)"),
    "a dead decliner": ("1 graph, 0 eager", "unused = NonZero (x) y = Neg (x)"),
    "what follows a break is eager": ("1 graph, 1 eager", "a = Round (x) u = Unique (a) b = Neg (u) y = Exp (b)"),
    "a reduction fixes shapes again": (
        "2 graphs, 1 eager",
        "a = Round (x) u = Unique (a) total = ReduceSum (u) b = Mul (total, x) y = Add (a, b)",
    ),
    "so does TopK": ("1 graph, 1 eager", "u = Unique (x) top, i = TopK (u, two) y = Exp (top)"),
    "inverse indices are fixed": (
        "2 graphs, 1 eager",
        'a = Round (x) u, "", inverse = Unique <axis = 1> (a) y = Cast <to = 1> (inverse)',
    ),
    "independent work joins the first graph": (
        "1 graph, 1 eager",
        "a = Relu (x) u = Unique (a) b = Neg (x) v = Unique (b) y = Concat <axis = 0> (u, v)",
    ),
    "the host does arithmetic on dynamic shapes": (
        "1 graph, 1 eager",
        """a = Round (x) u = Unique (a) s = Shape (u) to = Concat <axis = 0> (s, one) column = Reshape (u, to)
           ones = ConstantOfShape <value = float[1] {1}> (s) y = Add (column, ones)""",
    ),
    "a count feeds a graph": (
        "2 graphs, 1 eager",
        "a = Relu (x) i = NonZero (a) n = Size (i) f = Cast <to = 1> (n) y = Div (x, f)",
    ),
    "a count is an output": ("1 graph, 1 eager", "a = Relu (x) i = NonZero (a) s = Shape (i) y = Cast <to = 1> (s)"),
    "a parameter from the device": (
        "1 graph, 1 eager",
        "r = Reshape (x, flat) best = ArgMax (r) y = Slice (r, zero, best)",
    ),
    "an eager view of a planned buffer": (
        "2 graphs, 2 eager",
        """a = Exp (x) u = Unique (a) s = Shape (u) r = Reshape (a, s) m = ReduceMax (u)
           b = Mul (x, m) c = Neg (b) d = Neg (c) e = Sin (d) t = ReduceMax <keepdims = 0> (e) y = Add (r, t)""",
    ),
    "an If on a shape folds": (
        "1 graph, 0 eager",
        """s = Shape <end = 1> (x) four = Add (two, two) short = Less (s, four)
           y = If (short) <then_branch = t () => (float a) { a = Neg (x) },
                           else_branch = e () => (float a) { a = Transpose (x) }>""",
    ),
    "capture resumes after an If on the data": (
        "2 graphs, 1 eager",
        """a = Exp (x) low = ReduceMin (x) high = ReduceMax (x) depth = Neg (low) up = Greater (high, depth)
           b = If (up) <then_branch = t () => (float r) { r = Neg (a) },
                        else_branch = e () => (float r) { r = Add (a, x) }>
           y = Mul (b, x)""",
    ),
    "compress then gather": (
        "1 graph, 1 eager",
        """m = ReduceMax <keepdims = 0> (x, one) mean = ReduceMean (m) keep = Greater (m, mean)
           y = Compress <axis = 0> (x, keep)""",
    ),
}


def model_of(nodes):
    model = parse(f"g (float[n, 4] x) => (float y) {CONSTANTS} {{ {nodes} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("capture", ["auto", "off"])
@pytest.mark.parametrize("name", CASES)
def test_segments_and_results(device, capture, name):
    segments, nodes = CASES[name]
    model = model_of(nodes)
    session = Session(model, device, capture)
    for seed, rows in enumerate([3, 3, 6, 3, 6]):
        feeds = {"x": 2 * normal(rows, 4, seed=seed)}
        assert_matches(session.run(None, feeds), onnxruntime_outputs(model, feeds), rtol=1e-5, atol=1e-4)
    assert segments_line(session) == segments


@pytest.mark.gpu
@pytest.mark.parametrize("feeds_are", ["NumPy", "device"])
@pytest.mark.parametrize("name", CASES)
def test_a_warm_run_does_what_explain_says(name, feeds_are):
    import cupy

    segments, nodes = CASES[name]
    session, x = Session(model_of(nodes), "cuda"), 2 * normal(3, 4)
    feeds = {"x": x if feeds_are == "NumPy" else cupy.asarray(x)}
    session.run(None, feeds)
    with counting() as spent:
        results = session.run(None, feeds)
    assert_matches(results, onnxruntime_outputs(model_of(nodes), {"x": x}), rtol=1e-5, atol=1e-4)
    lines = [line for line in session.explain().splitlines() if ", with " not in line or f"with {feeds_are}" in line]
    listed = [sum(line.startswith(f"  {way}") for line in lines) for way in ("H2D", "D2H")]
    assert [spent.h2d_copies, spent.d2h_copies] == listed
    assert (spent.graph_replays, spent.graph_captures, spent.workspace_allocations) == (int(segments[0]), 0, 0)


def test_explain_lists_each_break_and_transfer():
    text = Session(model_of(CASES["a parameter from the device"][1]), "cpu").explain({"x": [3, 4]})
    assert "'x': float32 [3, 4]" in text
    assert "break: node 2 (Slice -> 'y'): the host must read the run-time value of 'best'" in text
    assert "H2D 48 bytes: input 'x'" in text and "D2H 8 bytes: 'best', for node 2" in text


def test_explain_assumes_extents_that_fit():
    assert "'x': float32 [1, 4]" in Session(model_of("y = Relu (x)"), "cpu").explain()
    top = "g (float[batch, n] x) => (float[batch, ?] y) <int64[1] k = {%d}> { y, i = TopK (x, k) }"
    assert "'x': float32 [1, 1024]" in Session(parse(top % 100), "cpu").explain()
    with pytest.raises(ValueError, match=r"give the input shapes.*k is 5000"):
        Session(parse(top % 5000), "cpu").explain()


def test_a_long_chain_reuses_two_buffers():
    chain = " ".join(f"v{i + 1} = Neg (v{i})" for i in range(100))
    session = Session(parse(f"g (float[1024] v0) => (float[1024] v100) {{ {chain} }}"), "cpu")
    assert "planned buffers: 8,192 bytes" in session.explain()


def random_graph(random, size):
    """Nodes on [4, 4] values with long-lived branches, views, and breaks that are fixed again."""
    names, nodes = ["x"], []
    for i in range(size):
        a, b = random.choice(names, 2)
        nodes.append(
            random.choice(
                [
                    f"v{i} = Sub ({a}, {b})",
                    f"v{i} = Max ({a}, {b})",
                    f"v{i} = Transpose ({a})",
                    f"v{i} = Identity ({a})",
                    f"f{i} = Flatten <axis = 0> ({a}) s{i} = Shape ({b}) v{i} = Reshape (f{i}, s{i})",
                    f"p{i}, q{i} = Split <axis = 1, num_outputs = 2> ({a}) v{i} = Concat <axis = 1> (q{i}, p{i})",
                    f"u{i} = Unique ({a}) m{i} = ReduceMin (u{i}) v{i} = Sub ({b}, m{i})",
                ]
            )
        )
        names.append(f"v{i}")
    outputs = ", ".join(f"float[4, 4] {name}" for name in {*random.choice(names[1:], 3), names[-1]})
    return parse(f"g (float[4, 4] x) => ({outputs}) {{ {' '.join(nodes)} }}")


@pytest.mark.parametrize("seed", range(30))
def test_shared_buffers_never_clobber_a_live_value(device, seed):
    random = np.random.default_rng(seed)
    model = random_graph(random, 40)
    session = Session(model, device)
    for _ in range(3):
        feeds = {"x": random.integers(-9, 9, (4, 4)).astype(np.float32)}
        assert_matches(session.run(None, feeds), onnxruntime_outputs(model, feeds))
    assert int(re.search(r"buffers: ([\d,]+)", session.explain())[1].replace(",", "")) < 40 * 256
