"""Real stream capture, with each library's own calls. Runs in worker processes only."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, Protocol


class Gpu(Protocol):
    def capture(self, work: Callable[[], object]) -> None:
        """Captures `work` on the current stream. Raises if that fails, with the capture ended."""

    def settle(self) -> None:
        """Waits for the device, and makes the stream that is captured the current one."""

    def exercise(self) -> None:
        """Uses what a failed capture may leave broken."""


class CupyGpu:
    def __init__(self) -> None:
        self._cupy: Any = importlib.import_module("cupy")
        self._stream = self._cupy.cuda.Stream(non_blocking=True)

    def capture(self, work: Callable[[], object]) -> None:
        self._stream.begin_capture(self._cupy.cuda.runtime.streamCaptureModeGlobal)
        try:
            work()
            if self._cupy.cuda.get_current_stream().ptr != self._stream.ptr:
                raise RuntimeError("the statement left the stream that is being captured")
        finally:
            self._stream.end_capture()

    def settle(self) -> None:
        self._cupy.cuda.Device().synchronize()
        self._stream.__enter__()  # `use` would last only until the end of the next `with stream` block.

    def exercise(self) -> None:
        values = self._cupy.array([1.0, 2.0])
        (values + values).get()
        self.capture(lambda: values + values)


class TorchGpu:
    def __init__(self) -> None:
        self._torch: Any = importlib.import_module("torch")
        self._driver: Any = importlib.import_module("cuda.bindings.driver")
        self._stream = self._torch.cuda.Stream()

    def capture(self, work: Callable[[], object]) -> None:
        self._torch.cuda.empty_cache()  # Each capture leaves a memory pool behind.
        graph = self._torch.cuda.CUDAGraph()
        graph.capture_begin()
        try:
            work()
        finally:
            # When its own end of a capture fails, PyTorch leaves the allocator and the generator in capture mode. So
            # the driver ends the real capture, and PyTorch is given an empty one to end.
            status, captured = self._driver.cuStreamEndCapture(self._stream.cuda_stream)
            mode = self._driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
            self._driver.cuStreamBeginCapture(self._stream.cuda_stream, mode)
            graph.capture_end()
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(status.name)
        self._driver.cuGraphDestroy(captured)

    def settle(self) -> None:
        self._torch.cuda.synchronize()
        self._torch.cuda.set_stream(self._stream)

    def exercise(self) -> None:
        values = self._torch.randn(2, 2, device="cuda")
        (values @ values).cpu()
        self.capture(lambda: values @ values)


GPUS: dict[str, Callable[[], Gpu]] = {"cupy": CupyGpu, "torch": TorchGpu}
