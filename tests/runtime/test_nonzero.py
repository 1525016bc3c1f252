import numpy as np
import pytest

from runtime import UnsupportedSignature
from runtime.cpu.nonzero import NonZero
from runtime.executor import run_kernel
from tests.runtime.inputs import DTYPES, awkward_values, on_both_devices, spec_of, to_device
from tests.runtime.oracle import assert_matches


def nonzero(x):
    if isinstance(x, np.ndarray):
        kernel = NonZero(spec_of(x))
    else:
        import runtime.cuda.nonzero

        kernel = runtime.cuda.nonzero.NonZero(spec_of(x))
    kernel.warm_up()
    return run_kernel(kernel, [x])[0]


@on_both_devices
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_only_zeros_are_zero(put, dtype):
    x = awkward_values(dtype)
    assert_matches(nonzero(put(x)), np.array([[index for index, value in enumerate(x.tolist()) if value != 0]]))


@on_both_devices
@pytest.mark.parametrize("density", [0, 0.02, 1])
@pytest.mark.parametrize("shape", [(1,), (33,), (4096,), (4097,), (3, 1, 5, 7), (300, 71), (0,), (2, 0, 3)])
def test_equals_numpy(put, shape, density):
    x = np.random.default_rng(0).random(shape) < density
    assert_matches(nonzero(put(x)), np.stack(np.nonzero(x)))
    assert_matches(nonzero(put(x).T[::-1]), np.stack(np.nonzero(x.T[::-1])))


@pytest.mark.gpu
def test_a_size_that_fills_the_device():
    x = np.random.default_rng(1).integers(0, 2, (2500, 2001), np.int8)
    assert_matches(nonzero(to_device(x)), np.stack(np.nonzero(x)))


@on_both_devices
@pytest.mark.parametrize("value", [0, 1])
def test_a_scalar_has_no_coordinates(put, value):
    assert_matches(nonzero(put(np.array(value))), np.empty((0, value), np.int64))


@on_both_devices
def test_complex_numbers_are_declined(put):
    with pytest.raises(UnsupportedSignature, match="not complex64"):
        nonzero(put(np.zeros(2, np.complex64)))
