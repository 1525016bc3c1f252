"""DFT and STFT, computed in double precision."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.kernel import CaptureSupport
from runtime.ops.arrays import Array, Shape, array_module, normalize_axis, store, with_extent
from runtime.ops.base import Operands, ParametricOperator

if TYPE_CHECKING:
    from runtime.cuda.fft import DeviceTransform


class _Problem(NamedTuple):
    length: int
    batch: int
    inverse: bool
    onesided: bool


class FourierOperator(ParametricOperator):
    _problem: _Problem
    _planned: _Problem | None = None
    _device_transform: DeviceTransform | None = None
    _warm = False

    def capture_support(self) -> CaptureSupport:
        if not self._warm:
            return CaptureSupport.unsupported("it is cold: making a cuFFT plan allocates, so call warm_up first")
        return super().capture_support()

    def warm_up(self) -> None:
        super().warm_up()
        self._warm = True

    def _plan(self) -> None:
        problem = self._problem
        if self.on_device and problem.batch and problem != self._planned:
            from runtime.cuda.fft import DeviceTransform

            self._device_transform = DeviceTransform(problem.length, problem.batch, problem.inverse, problem.onesided)
            self._planned = problem

    def _pose(self, length: int, batch: int, parts: int) -> tuple[int, int]:
        """Check the transform of a real (1) or complex (2) signal. Return the points and the parts of the result."""
        inverse, onesided = bool(self.node.attributes.get("inverse")), bool(self.node.attributes["onesided"])
        if parts not in (1, 2):
            raise ValueError(f"the last axis must have size 1 (real) or 2 (complex), not {parts}")
        if onesided and not inverse and parts == 2:
            raise ValueError("a one-sided forward transform needs real input")
        if length < 1:
            raise ValueError(f"the transform's length must be positive, not {length}")
        self._problem = _Problem(length, batch, inverse, onesided)
        if not onesided:
            return length, 2
        return (length, 1) if inverse else (length // 2 + 1, 2)

    def _transform(self, signal: Array, out: Array) -> None:
        """Both have the shape (..., points, parts)."""
        length, _, inverse, onesided = self._problem
        points = length // 2 + 1 if onesided and inverse else length
        parts = 1 if onesided and not inverse else 2
        staged = array_module(signal).zeros((*signal.shape[:-2], points, parts), np.float64)
        store(staged[..., : signal.shape[-2], : signal.shape[-1]], signal[..., :points, :])
        if onesided and inverse:
            # A real signal has no imaginary part at 0 or at the Nyquist frequency. cuFFT leaves one undefined.
            staged[..., 0, 1].fill(0)
            if length % 2 == 0:
                staged[..., -1, 1].fill(0)
        rows = (staged if parts == 1 else staged.view(np.complex128)).reshape(-1, points)
        if isinstance(rows, np.ndarray):
            result = _transform_on_host(rows, self._problem)
        else:
            assert self._device_transform is not None, "warm_up comes first"
            result = self._device_transform.apply(rows)
        result = result.view(np.float64).reshape(out.shape)
        store(out, result / length if inverse else result)


def _transform_on_host(rows: NDArray[Any], problem: _Problem) -> NDArray[Any]:
    """Unscaled, as cuFFT's is."""
    if not problem.inverse:
        return np.fft.rfft(rows) if problem.onesided else np.fft.fft(rows)
    if problem.onesided:
        return np.fft.irfft(rows, problem.length, norm="forward")
    return np.fft.ifft(rows, norm="forward")


class DFT(FourierOperator):
    parameters = (1, 2)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape, attributes = inputs.at(0).shape, self.node.attributes
        self._axis = axis = normalize_axis(
            inputs.integer(2) if inputs.has(2) else attributes.get("axis", -2), len(shape)
        )
        if axis == len(shape) - 1:
            raise ValueError("the last axis holds the real and imaginary parts, and cannot be transformed")
        if inputs.has(1):
            length = inputs.integer(1)
        else:
            length = 2 * (shape[axis] - 1) if attributes["onesided"] and attributes["inverse"] else shape[axis]
        points, parts = self._pose(length, math.prod(with_extent(shape[:-1], axis, 1)), shape[-1])
        return [(*with_extent(shape[:-1], axis, points), parts)]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        self._transform(inputs[0].swapaxes(self._axis, -2), outputs[0].swapaxes(self._axis, -2))


class STFT(FourierOperator):
    parameters = (1, 3)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        shape = inputs.at(0).shape
        if len(shape) not in (2, 3):
            raise ValueError(f"the signal must have the shape [batch, samples, 1 or 2], not {list(shape)}")
        # PyTorch exports a real signal without the last axis.
        self._signal = batch, samples, parts = shape[0], shape[1], math.prod(shape[2:])
        self._step = inputs.integer(1)
        window = inputs.at(2).shape if inputs.has(2) else None
        length = inputs.integer(3) if inputs.has(3) else samples if window is None else math.prod(window)
        if window not in (None, (length,)):
            raise ValueError(f"the window has shape {list(inputs.at(2).shape)}, but a frame has {length} samples")
        if self._step < 1 or length > samples:
            raise ValueError(f"cannot cut {samples} samples into frames of {length} in steps of {self._step}")
        frames = (samples - length) // self._step + 1
        return [(batch, frames, *self._pose(length, batch * frames, parts))]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        signal, window, out = inputs[0].reshape(self._signal), inputs[2], outputs[0]
        xp = array_module(signal)
        positions = self._step * xp.arange(out.shape[1]).reshape(-1, 1) + xp.arange(self._problem.length)
        frames = signal.take(positions, axis=1)
        self._transform(frames if window is None else frames * window.reshape(-1, 1), out)
