"""What a step says about capture, the gate that asks it, and the capture itself."""

from dataclasses import dataclass

import cupy


@dataclass(frozen=True)
class CaptureSupport:
    reason: str | None = None

    @classmethod
    def supported(cls):
        return cls()

    @classmethod
    def unsupported(cls, reason: str):
        return cls(reason)


def require_capturable(steps):
    reasons = [reason for step in steps if (reason := step.capture_support().reason)]
    if reasons:
        raise RuntimeError(f"rejected before begin_capture: {'; '.join(reasons)}")


def capture(steps, image: cupy.ndarray, stream: cupy.cuda.Stream):
    require_capturable(steps)
    with stream:
        stream.begin_capture()
        try:
            for step in steps:
                image = step.execute(image)
        finally:
            graph = stream.end_capture()
    return graph, image
