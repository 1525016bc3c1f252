"""The stream rule, which every entry point follows by doing its device work inside a `Call`.

A call leaves the current streams as it found them, comes after the producer of each input, comes before whatever the
caller queues next, and keeps each input alive until the GPU has read it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cupy

from runtime import device, interop, keep_alive
from runtime.errors import CaptureRejected

#: The two handles of the legacy default stream. It can't be captured, and can't be asked while another stream is.
LEGACY_HANDLES = (0, 1)


class Call:
    """A `with` block in which GPU `device_id` and the call's `stream` are current, in order with the caller's streams.

    `inputs` may mix device tensors with anything else. Borrow them inside the block. The default stream is a current
    one that is capturing, or else the current one of the first input's library.
    """

    __slots__ = ("_device_id", "_found", "_found_device_id", "_given", "_inputs", "_joined", "is_capturing", "stream")

    def __init__(self, device_id: int, inputs: Sequence[Any], stream: Any = None) -> None:
        self._device_id = device_id
        self._inputs = inputs
        self._given = stream

    def __enter__(self) -> Call:
        self._found_device_id: int = cupy.cuda.runtime.getDevice()
        if self._found_device_id != self._device_id:
            cupy.cuda.runtime.setDevice(self._device_id)
        self._found: cupy.cuda.Stream = cupy.cuda.get_current_stream(self._device_id)
        self.stream: cupy.cuda.Stream = self._found
        self._joined: Sequence[int] = ()
        try:
            cupys, torchs = self._found.ptr, interop.torch_stream(self._device_id)
            if self._given is None and (torchs is None or torchs == cupys):
                self.is_capturing = is_capturing(cupys)
            else:
                self._choose_among(cupys, torchs)
        except BaseException:
            self._restore()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        try:
            for handle in self._joined:
                device.order_streams(self.stream.ptr, handle)
            if self._inputs and not self.is_capturing:
                keep_alive.keep_until_read(self._inputs, self._device_id, self.stream.ptr)
        finally:
            self._restore()

    def let_go_of_inputs(self) -> None:
        """For a call that has waited for the last kernel that reads them."""
        self._inputs = ()

    def _choose_among(self, cupys: int, torchs: int | None) -> None:
        """Takes the handles of CuPy's and PyTorch's current streams."""
        current = [cupys] if torchs is None else [cupys, torchs]
        producers = [
            torchs if torchs is not None and interop.is_torch(value) else cupys
            for value in self._inputs
            if interop.cuda_device_of(value) is not None
        ]
        capturing = [handle for handle in current if is_capturing(handle)]
        preferred = [handle for handle in producers if handle in capturing] or capturing or producers or [cupys]
        chosen = interop.as_stream(preferred[0] if self._given is None else self._given)
        self.is_capturing = is_capturing(chosen.ptr)
        if self.is_capturing:
            # A graph can't depend on work outside it. What its replays read is for the caller to order.
            producers = joined = capturing
        elif any(handle in capturing for handle in producers):
            raise CaptureRejected(
                "an input's current stream is capturing and stream= is not, so the graph would leave the call out"
            )
        else:
            # The results are CuPy's arrays, so its stream must be able to read them.
            joined = producers if cupys in capturing else [*producers, cupys]
        if chosen.ptr != cupys:
            self.stream = chosen.use()
        for handle in set(producers) - {chosen.ptr}:
            device.order_streams(handle, chosen.ptr)
        self._joined = list(set(joined) - {chosen.ptr})

    def _restore(self) -> None:
        if cupy.cuda.get_current_stream(self._device_id) is not self._found:
            self._found.use()
        if self._found_device_id != self._device_id:
            cupy.cuda.runtime.setDevice(self._found_device_id)


class Result(cupy.ndarray):  # type: ignore[misc]
    """A CuPy array that another library can take inside its capture.

    CuPy would make the taker wait for its own current stream, and waiting for one outside a capture invalidates it.
    """

    __slots__ = ()

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        is_unorderable = stream is not None and stream > 0 and is_capturing(stream)
        if is_unorderable and not is_capturing(cupy.cuda.get_current_stream().ptr):
            stream = -1
        return super().__dlpack__(stream=stream, **options)


@contextmanager
def using(stream: cupy.cuda.Stream) -> Iterator[None]:
    """`with stream:`, but for its end, where CuPy forgets a stream that was made current by `use()`."""
    found = cupy.cuda.get_current_stream()
    try:
        with stream:
            yield
    finally:
        found.use()


def is_capturing(handle: int) -> bool:
    return handle not in LEGACY_HANDLES and bool(cupy.cuda.runtime.streamIsCapturing(handle))
