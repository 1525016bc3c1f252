"""ONNX kernels on NumPy and CuPy that say whether a CUDA graph can capture them."""

from typing import TYPE_CHECKING, Any

from runtime.capture import require_subgraph_graph_capturable, subgraph_graph_capturable
from runtime.errors import CaptureRejected, OutputError, UnsupportedSignature
from runtime.kernel import CaptureSupport, Kernel, OutputPolicy, SizedKernel
from runtime.outputs import KernelSizedOutput

if TYPE_CHECKING:
    from runtime.graph.session import Session

__all__ = [
    "CaptureRejected",
    "CaptureSupport",
    "Kernel",
    "KernelSizedOutput",
    "OutputError",
    "OutputPolicy",
    "Session",
    "SizedKernel",
    "UnsupportedSignature",
    "require_subgraph_graph_capturable",
    "subgraph_graph_capturable",
]


def __getattr__(name: str) -> Any:
    # Only Session needs the onnx package.
    if name == "Session":
        from runtime.graph.session import Session

        return Session
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
