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


class CudaFunction:
    """One compiled `extern "C" __global__` function."""

    def __init__(self, kernel: cupy.RawKernel) -> None:
        self._kernel = kernel

    def launch(self, blocks: int, threads: int, arguments: tuple[Any, ...], shared_bytes: int = 0) -> None:
        """Launch on the current stream. A Python int arrives as `long long`, a float as `double`."""
        self._kernel((blocks,), (threads,), arguments, shared_mem=shared_bytes)
        totals().launches += 1


def load_function(source: str, name: str, defines: tuple[str, ...] = ()) -> CudaFunction:
    """Compile `source`, a file beside this one, for the current device. Belongs in a kernel's `warm_up`."""
    kernel = _module(source, defines).get_function(name)
    return CudaFunction(kernel)


@functools.cache
def _module(source: str, defines: tuple[str, ...]) -> cupy.RawModule:
    # CuPy's disk cache is keyed by the source and the options, and would miss a change to an included file.
    headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.cuh")))).hexdigest()
    options = (*OPTIONS, f"-DHEADERS_{headers}", *(f"-D{define}" for define in defines))
    return cupy.RawModule(code=(SOURCES / source).read_text(encoding="utf-8"), options=options)
