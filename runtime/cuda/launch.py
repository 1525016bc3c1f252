"""Loads the package's `.cu` files and launches their kernels."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path
from typing import Any

import cupy

from runtime.counters import totals

SOURCES = Path(__file__).parent
#: Fused multiply-add rounds once where NumPy rounds twice, which would move an IoU across its threshold.
OPTIONS = ("--std=c++17", "--fmad=false", f"-I{SOURCES}")

# As in team.cuh.
THREADS = 512
MAX_BLOCKS = 512


class CudaFunction:
    """One compiled `extern "C" __global__` function."""

    def __init__(self, kernel: cupy.RawKernel) -> None:
        self._kernel = kernel

    def launch(self, blocks: int, threads: int, arguments: tuple[Any, ...], shared_bytes: int = 0) -> None:
        """Launch on the current stream. A Python int arrives as `long long`, a float as `double`."""
        self._kernel((blocks,), (threads,), arguments, shared_mem=shared_bytes)
        totals().launches += 1


class TeamFunction:
    """A function written with team.cuh: it runs on any number of blocks, all resident at once."""

    def __init__(self, kernel: cupy.RawKernel, shared_bytes: int, cooperative: bool) -> None:
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        self._function: cupy.cuda.Function = kernel.kernel
        self._shared_bytes = shared_bytes
        self._cooperative = cooperative
        occupancy = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, THREADS, shared_bytes)
        self._resident: int = min(occupancy * cupy.cuda.Device().attributes["MultiProcessorCount"], MAX_BLOCKS)

    def blocks_for(self, items: int, per_block: int) -> int:
        return max(min(-(-items // per_block), self._resident), 1)

    def launch(self, blocks: int, arguments: tuple[Any, ...]) -> None:
        """Launch on the current stream. A one-element structured array arrives by value, and `None` as null."""
        self._function((blocks,), (THREADS,), arguments, self._shared_bytes, None, self._cooperative and blocks > 1)
        totals().launches += 1


def load_function(source: str, name: str, defines: tuple[str, ...] = ()) -> CudaFunction:
    """Compile `source`, a file beside this one, for the current device. Belongs in a kernel's `warm_up`."""
    return CudaFunction(_module(source, defines).get_function(name))


def load_phases(name: str, defines: tuple[str, ...] = (), shared_bytes: int = 0) -> tuple[TeamFunction, TeamFunction]:
    """`<name>_prepare` and `<name>_materialize` from `<name>.cu`. Only the blocks of the first wait for each other."""
    return _phases(cupy.cuda.runtime.getDevice(), name, defines, shared_bytes)


def clear(workspace: cupy.ndarray, nbytes: int) -> None:
    """Zero the first `nbytes`, on the current stream."""
    workspace.data.memset_async(0, nbytes)


@functools.cache
def _phases(device_id: int, name: str, defines: tuple[str, ...], shared: int) -> tuple[TeamFunction, TeamFunction]:
    module = _module(f"{name}.cu", defines)
    return (
        TeamFunction(module.get_function(f"{name}_prepare"), shared, cooperative=True),
        TeamFunction(module.get_function(f"{name}_materialize"), 0, cooperative=False),
    )


@functools.cache
def _module(source: str, defines: tuple[str, ...]) -> cupy.RawModule:
    # CuPy's disk cache is keyed by the source and the options, and would miss a change to an included file.
    headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.cuh")))).hexdigest()
    options = (*OPTIONS, f"-DHEADERS_{headers}", *(f"-D{define}" for define in defines))
    return cupy.RawModule(code=(SOURCES / source).read_text(encoding="utf-8"), options=options)
