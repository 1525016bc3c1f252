"""What a kernel is, and what it promises about CUDA graph capture."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import cupy

    from runtime.outputs import KernelSizedOutput


class TensorSpec(NamedTuple):
    """A tensor without its values."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class CaptureSupport:
    """A kernel's answer to "may I record you in a CUDA graph?". A refusal always has a reason."""

    reason: str | None

    def __post_init__(self) -> None:
        if self.reason is not None and not (isinstance(self.reason, str) and self.reason.strip()):
            raise ValueError(f"declining capture needs a non-blank reason, not {self.reason!r}")

    @classmethod
    def supported(cls) -> CaptureSupport:
        return cls(None)

    @classmethod
    def unsupported(cls, reason: str) -> CaptureSupport:
        return cls(reason or "")  # None must not turn a refusal into a promise.

    @property
    def is_supported(self) -> bool:
        return self.reason is None

    def __bool__(self) -> bool:
        return self.is_supported


class OutputPolicy(enum.Enum):
    """How a kernel hands over outputs whose size depends on the data."""

    HostOwned = "HostOwned"
    DeviceWorkspace = "DeviceWorkspace"


class Kernel:
    """One operator bound to one input signature.

    The constructor takes the signature, raises `UnsupportedSignature` for what the kernel can't do, and sets the
    attributes below. Inputs and outputs are positional, with `None` in an omitted slot. Device work goes to CuPy's
    current stream.
    """

    output_policy: ClassVar[OutputPolicy] = OutputPolicy.HostOwned

    #: Whether outputs and workspace are device memory.
    on_device: bool = False
    output_specs: Sequence[TensorSpec | None] = ()
    #: Device scratch space that the caller provides. Its contents are undefined on entry.
    workspace_bytes: int = 0

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.unsupported("the kernel does not declare capture support")

    def warm_up(self) -> None:
        """Compile, plan and upload constants. Comes before the gate, and is cheap to repeat."""

    def infer_outputs(self, inputs: Sequence[Any]) -> Sequence[TensorSpec | None]:
        """The outputs to allocate. Override it only where a shape is the value of an input."""
        return self.output_specs

    def execute(self, inputs: Sequence[Any], outputs: Sequence[Any], workspace: cupy.ndarray | None) -> None:
        """Fill `outputs`, which are C-contiguous."""
        raise NotImplementedError(f"{type(self).__name__} does not implement execute")

    def close(self) -> None:
        """Release what `warm_up` acquired."""


class SizedKernel(Kernel):
    """A kernel that sizes its own outputs, because only running the algorithm can.

    It implements `compute` under the `HostOwned` policy, and `prepare` and `materialize` under `DeviceWorkspace`.
    """

    output_dtypes: Sequence[np.dtype[Any] | None] = ()

    def compute(self, inputs: Sequence[Any]) -> Sequence[KernelSizedOutput | None]:
        """Run the algorithm on host arrays and return the results, data included."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compute")

    def prepare(self, inputs: Sequence[Any], workspace: cupy.ndarray) -> Sequence[KernelSizedOutput | None]:
        """Run the algorithm into `workspace`, read back one count, and describe the outputs."""
        raise NotImplementedError(f"{type(self).__name__} does not implement prepare")

    def materialize(self, inputs: Sequence[Any], outputs: Sequence[Any], workspace: cupy.ndarray) -> None:
        """Write what `prepare` left in `workspace` to the device outputs."""
        raise NotImplementedError(f"{type(self).__name__} does not implement materialize")
