import numpy as np
import pytest

from runtime import CaptureRejected, Session
from runtime.counters import counting
from runtime.graph.load import load
from runtime.graph.place import place
from runtime.ops.base import Operand
from runtime.ops.fourier import DFT
from tests.runtime.onnx_models.models import normal, one_node, run_twice
from tests.runtime.oracle import assert_matches


def expected_dft(x, length, axis, inverse, onesided):
    signal = x[..., 0].astype(np.float64) + (1j * x[..., 1].astype(np.float64) if x.shape[-1] == 2 else 0)
    axis %= x.ndim
    if inverse and onesided:
        return np.fft.irfft(signal, length, axis)[..., None].astype(x.dtype)
    result = (np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft)(signal, length, axis)
    return np.stack([result.real, result.imag], axis=-1).astype(x.dtype)


def dft(x, length=None, axis=1, opset=20, constant=(1, 2), **attributes):
    length = None if length is None else np.int64(length)
    if opset == 17:
        return one_node("DFT", [x, length], constant=constant[:1], opset=17, axis=axis, **attributes)
    return one_node("DFT", [x, length, np.int64(axis)], constant=constant, **attributes)


MODES = [(1, 0, 0), (2, 0, 0), (1, 0, 1), (1, 1, 0), (2, 1, 0), (2, 1, 1)]


@pytest.mark.parametrize("opset", [17, 20])
@pytest.mark.parametrize(("parts", "inverse", "onesided"), MODES)
@pytest.mark.parametrize(("axis", "length"), [(1, None), (2, None), (-2, 4), (1, 13), (-3, 1)])
def test_equals_numpy_in_float64(device, opset, parts, inverse, onesided, axis, length):
    x = normal(2, 6, 7, parts)
    results = run_twice(*dft(x, length, axis, opset, inverse=inverse, onesided=onesided), device)
    assert_matches(results, [expected_dft(x, length, axis, inverse, onesided)], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float32, 1e-6), (np.float64, 1e-11)])
def test_a_long_prime_length(device, dtype, tolerance):
    x = normal(3, 4099, 2, dtype=dtype)
    assert_matches(run_twice(*dft(x), device), [expected_dft(x, None, 1, 0, 0)], rtol=tolerance, atol=tolerance)


def test_an_empty_batch(device):
    assert_matches(run_twice(*dft(normal(0, 8, 1), onesided=1), device), [np.zeros((0, 5, 2), np.float32)])


def test_run_time_scalars_are_read_on_every_run(device):
    x = normal(2, 6, 7, 2)
    model, feeds = dft(x, 4, constant=())
    session = Session(model, device)
    for length, axis in [(4, 1), (9, 2), (4, 1)]:
        results = session.run(None, {**feeds, "x1": np.int64(length), "x2": np.int64(axis)})
        assert_matches(results, [expected_dft(x, length, axis, 0, 0)], rtol=1e-6, atol=1e-6)
    with pytest.raises(CaptureRejected, match="run-time value of 'x1', 'x2'"):
        Session(model, device, "require").run(None, feeds)


def test_declines_until_it_is_warm():
    (node,) = place(load(dft(normal(1, 8, 1))[0])).nodes
    kernel = DFT(node, [Operand((1, 8, 1), np.dtype(np.float32)), None, Operand.holding(np.array(1))])
    assert "cold" in kernel.capture_support().reason
    kernel.warm_up()
    assert kernel.capture_support().is_supported


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (normal(1, 8, 3), {}, "last axis must have size 1"),
        (normal(1, 8, 2), {"onesided": 1}, "needs real input"),
        (normal(1, 8, 1), {"length": 0}, "must be positive"),
        (normal(1, 8, 1), {"axis": 2}, "cannot be transformed"),
        (normal(1, 8, 1), {"axis": 5}, "out of range"),
    ],
)
def test_refuses_before_it_runs(x, options, message):
    with pytest.raises(ValueError, match=rf"\(DFT .*{message}"):
        run_twice(*dft(x, **options), "cpu")


@pytest.mark.gpu
def test_a_graph_outlives_cupys_plan_cache():
    import cupy

    x = normal(4, 4099, 2)
    model, feeds = dft(x)
    session = Session(model, "cuda", "require")
    session.run(None, {"x0": -x})
    for length in range(100, 120):
        cupy.fft.fft(cupy.zeros(length, cupy.complex128))
    cupy.fft.config.get_plan_cache().clear()
    with counting() as spent:
        results = session.run(None, feeds)
    assert spent.graph_replays == 1
    assert_matches(results, [expected_dft(x, None, 1, 0, 0)], rtol=1e-6, atol=1e-6)
