"""Loads the package's `.cu` files and launches their kernels."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import secrets
import struct
import threading
from pathlib import Path
from typing import Any, NamedTuple

import cupy
from cupy.cuda import driver

from runtime.counters import totals

SOURCES = Path(__file__).parent
#: Fused multiply-add rounds once where NumPy rounds twice, which would move an IoU across its threshold.
OPTIONS = ("--std=c++17", "--fmad=false", f"-I{SOURCES}")

# As in ptx.cuh and team.cuh.
THREADS = 512
MAX_BLOCKS = 512
#: For `MeetingPoint`. Never zero.
PASSWORD = secrets.randbits(63) | 1


class CudaFunction:
    """One compiled `extern "C" __global__` function."""

    def __init__(self, kernel: cupy.RawKernel) -> None:
        self._kernel = kernel

    def launch(self, blocks: int, threads: int, arguments: tuple[Any, ...], shared_bytes: int = 0) -> None:
        """Launch on the current stream. A Python int arrives as `long long`, a float as `double`."""
        self._kernel((blocks,), (threads,), arguments, shared_mem=shared_bytes)
        totals().launches += 1


class _Parameters(threading.local):
    """Room for one launch's parameters, and the table of pointers to them that the driver takes."""

    def __init__(self, formats: tuple[str, ...]) -> None:
        *offsets, size = itertools.accumulate(map(struct.calcsize, formats), initial=0)
        self.values = ctypes.create_string_buffer(size)
        self._table = (ctypes.c_void_p * len(offsets))(*(ctypes.addressof(self.values) + at for at in offsets))
        self.address = ctypes.addressof(self._table)
        # The driver needs a current context, and a new thread has none.
        cupy.cuda.runtime.setDevice(cupy.cuda.runtime.getDevice())


class TeamFunction:
    """A function written with team.cuh: it runs on any number of blocks, all resident at once.

    It goes straight to the driver, because CuPy takes longer to convert a struct than the launch itself takes.
    `formats` has a `struct` format for each parameter.
    """

    def __init__(self, kernel: cupy.RawKernel, formats: tuple[str, ...], shared_bytes: int, cooperative: bool) -> None:
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        self._function: cupy.cuda.Function = kernel.kernel
        self._handle: int = self._function.ptr
        self._packing = struct.Struct("=" + "".join(formats))
        self._parameters = _Parameters(formats)
        self._shared_bytes = shared_bytes
        self._cooperative = cooperative
        occupancy = driver.occupancyMaxActiveBlocksPerMultiprocessor(self._handle, THREADS, shared_bytes)
        self.multiprocessors: int = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self._resident: int = occupancy * self.multiprocessors

    def blocks_for(self, items: int, per_block: int) -> int:
        return max(min(-(-items // per_block), self._resident, MAX_BLOCKS), 1)

    def launch(self, blocks: int, *arguments: bytes | int | float) -> None:
        """Launch on the current stream."""
        parameters, shared, stream = self._parameters, self._shared_bytes, cupy.cuda.get_current_stream().ptr
        self._packing.pack_into(parameters.values, 0, *arguments)
        if self._cooperative and blocks > 1:
            driver.launchCooperativeKernel(
                self._handle, blocks, 1, 1, THREADS, 1, 1, shared, stream, parameters.address
            )
        else:
            driver.launchKernel(self._handle, blocks, 1, 1, THREADS, 1, 1, shared, stream, parameters.address, 0)
        totals().launches += 1


class Entry(NamedTuple):
    """A `TeamFunction` in the file `source`."""

    source: str
    name: str
    parameters: tuple[str, ...]
    shared_bytes: int = 0
    #: Whether its blocks wait for each other.
    cooperative: bool = False


def load_function(source: str, name: str, defines: tuple[str, ...] = ()) -> CudaFunction:
    """Compile `source`, a file beside this one, for the current device. Belongs in a kernel's `warm_up`."""
    return CudaFunction(_module(source, defines).get_function(name))


def load_entry(entry: Entry, defines: tuple[str, ...] = ()) -> TeamFunction:
    """As `load_function`."""
    return _team_function(cupy.cuda.runtime.getDevice(), entry, defines)


@functools.cache
def _team_function(device_id: int, entry: Entry, defines: tuple[str, ...]) -> TeamFunction:
    kernel = _module(entry.source, defines).get_function(entry.name)
    return TeamFunction(kernel, entry.parameters, entry.shared_bytes, entry.cooperative)


@functools.cache
def _module(source: str, defines: tuple[str, ...]) -> cupy.RawModule:
    # CuPy's disk cache is keyed by the source and the options, and would miss a change to an included file.
    headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.cuh")))).hexdigest()
    options = (*OPTIONS, f"-DHEADERS_{headers}", *(f"-D{define}" for define in defines))
    return cupy.RawModule(code=(SOURCES / source).read_text(encoding="utf-8"), options=options)
