import pytest

from runtime import (
    CaptureRejected,
    CaptureSupport,
    Kernel,
    OutputPolicy,
    require_subgraph_graph_capturable,
    subgraph_graph_capturable,
)
from runtime.capture import Step, capture


class Answering(Kernel):
    def __init__(self, reason=None):
        self.reason = reason
        self.runs = 0

    def capture_support(self):
        return CaptureSupport.unsupported(self.reason) if self.reason else CaptureSupport.supported()

    def execute(self, inputs, outputs, workspace):
        self.runs += 1


def test_support_is_a_yes_or_a_reason():
    yes, no = CaptureSupport.supported(), CaptureSupport.unsupported("reads a count")
    assert (yes.is_supported, yes.reason, bool(yes)) == (True, None, True)
    assert (no.is_supported, no.reason, bool(no)) == (False, "reads a count", False)


@pytest.mark.parametrize("reason", ["", " \t\n", None, 7])
def test_a_refusal_needs_a_reason(reason):
    with pytest.raises(ValueError, match="non-blank reason"):
        CaptureSupport.unsupported(reason)


def test_a_kernel_declines_and_is_host_owned_by_default():
    assert not Kernel().capture_support().is_supported
    assert Kernel().output_policy is OutputPolicy.HostOwned


@pytest.mark.parametrize("kernels", [[], [Answering()], [Answering(), Answering()]])
def test_the_gate_passes_when_nobody_declines(kernels):
    assert subgraph_graph_capturable(kernels) is True
    require_subgraph_graph_capturable(kernels)


@pytest.mark.parametrize("position", range(3))
def test_any_one_refusal_closes_the_gate(position):
    assert subgraph_graph_capturable(Answering("no" if index == position else None) for index in range(3)) is False


def test_the_error_lists_every_decliner():
    with pytest.raises(CaptureRejected) as raised:
        require_subgraph_graph_capturable([Answering("first"), Answering(), Answering("second")])
    headline, *lines = str(raised.value).splitlines()
    assert "rejected before begin_capture" in headline
    assert [line.strip() for line in lines] == ["0: first", "2: second"]


def test_the_error_names_the_decliners_if_it_can():
    with pytest.raises(CaptureRejected, match=r"1: no \(tail\)"):
        require_subgraph_graph_capturable([Answering(), Answering("no")], ["head", "tail"])


def test_capture_passes_the_gate_before_any_kernel_runs():
    kernels = [Answering(), Answering("no")]
    with pytest.raises(CaptureRejected, match="1: no"):
        capture([Step(kernel, [], []) for kernel in kernels])
    assert [kernel.runs for kernel in kernels] == [0, 0]
