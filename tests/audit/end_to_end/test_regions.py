"""Capture regions, and the gate in front of them."""

import pytest

from tests.audit.end_to_end.harness import DECLINE, K_ENTRY, indent, kernel, table

GATE = """
import contextlib

def gate(kernels):
    for each in kernels:
        if not each.capture_support():
            raise RuntimeError("rejected before begin_capture")

def checked(kernels):
    gate(kernels)

def work(x):
    return x.item()

@contextlib.contextmanager
def recording(stream):
    stream.begin_capture()
    try:
        yield
    finally:
        stream.end_capture()
"""
GATED = table("scan", gate="k.py::gate")
CAPTURE = "stream.begin_capture()\nstream.end_capture()"


def function(body):
    parameters = "kernels, x: cupy.ndarray, stream: cupy.cuda.Stream, graph: torch.cuda.CUDAGraph, flag"
    # CuPy's work would escape a capture of PyTorch's.
    parameters = parameters.replace("cupy.ndarray", "torch.Tensor") if "torch.cuda" in body else parameters
    return f"def run({parameters}):\n{indent(body, 1)}"


@pytest.mark.parametrize(
    "region",
    [
        "with torch.cuda.graph(graph):\n    {}",
        "from torch.cuda import graph as record\nwith record(graph):\n    {}",
        "graph.capture_begin()\n{}\ngraph.capture_end()",
        "stream.begin_capture()\n{}\nstream.end_capture()",
        "stream.begin_capture()\ntry:\n    {}\nfinally:\n    stream.end_capture()",
        "cupy.cuda.runtime.streamBeginCapture(stream.ptr)\n{}\ncupy.cuda.runtime.streamEndCapture(stream.ptr)",
        "with recording(stream):\n    {}",
        "torch.cuda.make_graphed_callables(lambda x: {}, (x,))",
    ],
)
def test_only_the_body_of_a_region_is_captured(project, region):
    (finding,) = project.kernels(GATE, function(region.format("work(x)"))).check().findings
    assert (finding["rule"], finding["site"], finding["owners"]) == ("sync-in-capture", "k.py::work", ["k.py::run"])
    assert project.kernels(GATE, function(f"work(x)\n{region.format('x + 1')}\nwork(x)")).check().rules == []


@pytest.mark.parametrize(
    "body",
    [
        "stream.begin_capture()\nif flag:\n    stream.end_capture()\nwork(x)",
        "if flag:\n    stream.begin_capture()\nwork(x)",
        "for _ in range(2):\n    work(x)\n    stream.begin_capture()",
        "stream.begin_capture()\ntry:\n    x += 1\nexcept ValueError:\n    work(x)\nstream.end_capture()",
        "busy = stream.is_capturing()\nstream.begin_capture()\nif not busy:\n    work(x)\nstream.end_capture()",
        "if not stream.is_capturing():\n    stream.begin_capture()\n    work(x)\n    stream.end_capture()",
    ],
)
def test_a_region_follows_control_flow(project, body):
    assert project.kernels(GATE, function(body)).check().rules == ["sync-in-capture"]


def test_a_namesake_is_no_region(project):
    namesakes = "class Camera:\n    def begin_capture(self): pass\n    def end_capture(self): pass"
    body = "camera = Camera()\ncamera.begin_capture()\nx.item()\ncamera.end_capture()"
    assert project.kernels(namesakes, function(body)).check().rules == []


@pytest.mark.parametrize(
    ("before", "rules"),
    [
        ("gate(kernels)", []),
        ("checked(kernels)", []),
        ("if flag:\n    gate(kernels)\nelse:\n    checked(kernels)", []),
        ("try:\n    gate(kernels)\nexcept RuntimeError:\n    return None", []),
        ("try:\n    gate(kernels)\nexcept RuntimeError as error:\n    raise ValueError from error", []),
        ("pass", ["ungated-capture"]),
        ("'gate(kernels)'  # gate(kernels)", ["ungated-capture"]),
        ("gate", ["ungated-capture"]),
        ("if flag:\n    gate(kernels)", ["ungated-capture"]),
        ("flag and gate(kernels)", ["ungated-capture"]),
        ("for each in kernels:\n    gate([each])", ["ungated-capture"]),
        ("later = lambda: gate(kernels)", ["ungated-capture"]),
        ("gate = print\ngate(kernels)", ["ungated-capture"]),
        ("try:\n    gate(kernels)\nexcept RuntimeError:\n    pass", ["ungated-capture"]),
        ("try:\n    checked(kernels)\nexcept Exception:\n    print('never mind')", ["ungated-capture"]),
        ("with contextlib.suppress(RuntimeError):\n    gate(kernels)", ["ungated-capture"]),
    ],
)
def test_the_gate_comes_before_the_capture(project, before, rules):
    gate = GATE.partition("@contextlib")[0]
    assert project.kernels(gate, function(f"{before}\n{CAPTURE}")).allowlist(GATED).check().rules == rules


@pytest.mark.parametrize(
    "body",
    [
        "stream.begin_capture()\ngate(kernels)\nstream.end_capture()",
        f"try:\n    gate(kernels)\nfinally:\n{indent(CAPTURE, 1)}",
        "with torch.cuda.graph(graph):\n    pass",
    ],
)
def test_a_late_or_missing_gate(project, body):
    gate = GATE.partition("@contextlib")[0]
    assert project.kernels(gate, function(body)).allowlist(GATED).check().rules.count("ungated-capture") == 1


def test_every_caller_of_a_private_helper_must_pass_the_gate(project):
    gate = GATE.partition("@contextlib")[0]
    helper = f"def _record(stream: cupy.cuda.Stream):\n{indent(CAPTURE, 1)}"
    project.allowlist(GATED).kernels(gate, helper, function("gate(kernels)\n_record(stream)"))
    assert project.check().rules == []
    project.write("other.py", "from k import _record\ndef shortcut(stream):\n    _record(stream)\n")
    assert project.check().rules == ["ungated-capture"]


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        ("for each in gated:\n    each.execute(x)", []),
        ("gated[0].execute(x)", []),
        ("other.execute(x)", ["sync-in-capture"]),
        ("K().execute(x)", ["sync-in-capture"]),
    ],
)
def test_only_kernels_that_were_handed_to_the_gate_answer_for_themselves(project, call, rules):
    gate = GATE.partition("@contextlib")[0]
    body = f"gated, other = [K()], K()\ngate(gated)\nstream.begin_capture()\n{call}\nstream.end_capture()"
    assert (
        project.kernels(gate, kernel(support=DECLINE), function(body)).allowlist(GATED, K_ENTRY).check().rules == rules
    )


def test_a_small_root_is_traced_for_what_depends_on_two_names_being_one_object(project):
    helper = "def last(into, read, x):\n    into.append(x)\n    return int(read[-1])\n"
    step = "def step(x: torch.Tensor):\n    sizes = [1]\n    return last(sizes, {}, x)\n"
    project.write("model.py", f"import torch\n{helper}{step.format('sizes')}")
    assert project.check("--root", "model.py::step").rules == ["sync-in-capture"]
    project.write("model.py", f"import torch\n{helper}{step.format('[1]')}")
    assert project.check("--root", "model.py::step").rules == []
