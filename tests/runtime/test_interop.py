"""Other libraries' tensors and streams, threads, and life without CuPy."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import runtime
from runtime import UnsupportedSignature
from runtime.interop import Contiguous, borrow, locate, torch_stream
from tests.runtime.inputs import DTYPES, draw, to_device
from tests.runtime.oracle import assert_matches

X = draw(np.random.default_rng(0), "f", 6000, 3000)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_the_cpu_kernels_need_neither_cupy_nor_onnx():
    script = "import sys; sys.modules.update(cupy=None, onnx=None); import runtime; print(runtime.unique([2, 1, 2])[0])"
    root = Path(runtime.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).strip() == "[1 2]"


def test_a_library_that_another_thread_is_still_importing_counts_as_absent(monkeypatch):
    for name in ("cupy", "torch", "torch.cuda"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    assert torch_stream(0) is None
    assert_matches(runtime.unique(np.int32([2, 1, 2]))[0], np.int32([1, 2]))


def test_a_plan_needs_device_tensors():
    with pytest.raises(UnsupportedSignature, match="needs CUDA tensors"):
        runtime.plan_unique(X, size=3)


@pytest.mark.gpu
def test_any_dlpack_tensor_is_taken_without_a_copy():
    x = to_device(X)[5::2]
    assert borrow(OnlyDLPack(x)).data.ptr == x.data.ptr
    assert_matches(runtime.unique(OnlyDLPack(x)), runtime.unique(X[5::2]), bits=True)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_torch_tensor_is_taken_without_a_copy(torch, dtype):
    x = draw(np.random.default_rng(1), dtype, (20, 30), 50)
    tensor = torch.from_numpy(x.view(dtype.str)).cuda()[3:, 1::2].T
    assert borrow(tensor).data.ptr == tensor.data_ptr()
    assert_matches(runtime.unique(tensor), runtime.unique(x[3:, 1::2].T), bits=True)


@pytest.mark.gpu
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_contiguous_torch_tensor_is_read_where_it_lies(torch, dtype, axis):
    x = draw(np.random.default_rng(2), dtype, (4, 30, 2), 2)
    tensor = torch.from_numpy(x.view(dtype.str)).cuda()[1:]
    assert isinstance(locate(tensor), Contiguous)
    assert_matches(runtime.unique(tensor, axis), runtime.unique(x[1:], axis), bits=True)


@pytest.mark.gpu
def test_unusual_torch_tensors(torch):
    for tensor in (
        torch.ones(3, device="cuda", requires_grad=True),
        torch.empty(0, device="cuda"),
        torch.tensor(2.0, device="cuda"),
        torch.arange(3.0, device="cuda").expand(4, 3),
        torch.tensor([1j, 2j], device="cuda").conj().imag,
        torch.tensor([1j], device="cuda").conj().imag,
    ):
        assert_matches(runtime.unique(tensor), runtime.unique(tensor.numpy(force=True)))
    with pytest.raises(UnsupportedSignature, match="bfloat16"):
        runtime.unique(torch.ones(3, device="cuda", dtype=torch.bfloat16))


@pytest.mark.gpu
@pytest.mark.parametrize("given_as", ["current", "torch", "handle", "cupy"])
def test_work_is_ordered_on_the_chosen_stream(torch, given_as):
    import cupy

    source = torch.from_numpy(X).cuda()
    tensor = torch.zeros_like(source)
    runtime.unique(tensor)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(50_000_000)
        tensor.copy_(source)
        if given_as == "current":
            results = runtime.unique(tensor)
    if given_as != "current":
        stream = {"torch": side, "handle": side.cuda_stream, "cupy": cupy.cuda.Stream.from_external(side)}[given_as]
        results = runtime.unique(tensor, stream=stream)
    assert cupy.cuda.get_current_stream().ptr == 0
    side.synchronize()
    assert_matches(results, runtime.unique(X), bits=True)


@pytest.mark.gpu
def test_a_stream_must_be_one():
    with pytest.raises(TypeError, match="not str"):
        runtime.unique(to_device(X), stream="default")


@pytest.mark.gpu
@pytest.mark.parametrize("own_stream", [False, True])
def test_threads_get_their_own_answers(own_stream):
    import cupy

    def work(seed):
        x = draw(np.random.default_rng(seed), "f", 600000, 1000 * 10**seed)
        with cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.Stream.null:
            on_device = to_device(x)
            results = [runtime.unique(on_device) for _ in range(10)]
            expected = runtime.unique(x)
            for result in results:
                assert_matches(result, expected, bits=True)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))


@pytest.mark.gpu
def test_a_plan_runs_on_a_thread_that_has_not_used_cuda():
    x = to_device(X)
    plan = runtime.plan_unique(to_device(np.zeros_like(X)), size=9)
    with ThreadPoolExecutor(1) as thread:
        assert_matches(thread.submit(plan.run, x).result(), runtime.unique(X, size=9), bits=True)
