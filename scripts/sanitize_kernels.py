"""Runs every path of the Unique, NonMaxSuppression and NonZero kernels under compute-sanitizer. Needs a GPU.

python scripts/sanitize_kernels.py
"""

from __future__ import annotations

import subprocess
import sys
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

import runtime
from runtime.cuda import launch
from runtime.cuda.nonzero import NonZero
from runtime.executor import run_kernel
from runtime.kernel import TensorSpec

TOOLS = ("memcheck", "racecheck")


def check_unique(x: NDArray[Any], axis: int | None = None, in_order: bool = True, size: int | None = None) -> None:
    runtime.release_workspaces()
    results = runtime.unique(cupy.asarray(x, order="F"), axis, in_order, size=size)
    for got, want in zip(results, runtime.unique(x, axis, in_order, size=size), strict=True):
        np.testing.assert_array_equal(got.get(), want)


def check_nms(rng: np.random.Generator, batches: int, classes: int, count: int) -> None:
    runtime.release_workspaces()
    boxes, scores = rng.random((batches, count, 4), np.float32), rng.random((batches, classes, count), np.float32)
    rows, _ = runtime.non_max_suppression(cupy.asarray(boxes), cupy.asarray(scores), 500, 0.5, size=900)
    np.testing.assert_array_equal(rows.get(), runtime.non_max_suppression(boxes, scores, 500, 0.5, size=900)[0])


def exercise() -> None:
    # A pool would hide a write past the end of an array, and so would a workspace left over from a larger call.
    cupy.cuda.set_allocator(None)
    rng = np.random.default_rng(0)
    for dtype in (np.int32, np.int64):
        for length, distinct in [(0, 1), (1001, 50), (1001, 10**6), (9001, 900), (9001, 10**6)]:
            x = rng.integers(0, distinct, length, dtype)
            check_unique(x)
            check_unique(x, None, False, 100)
    check_unique(np.concatenate([np.arange(3000, dtype=np.int32), np.zeros(30000, np.int32)]))  # Overflows the table.
    check_unique(np.arange(40000, dtype=np.int32) // 50)  # Most keys come after the leading ones.
    check_unique(rng.integers(0, 2**16, 2**20 + 30001, np.int32))  # Bins the inverse.
    check_unique(rng.integers(0, 90, 2**20 + 1, np.int32))  # Looks the inverse up while the count is read.
    check_unique(rng.integers(0, 2**16, (91, 91), np.int32))  # Strided, like every matrix here.
    # The sample takes one key from each stretch of 78, so it cannot see these clusters. The longer one is too long.
    for cluster in (9, 70):
        check_unique(np.concatenate([np.arange(cluster)[::-1], rng.integers(0, 2**63, 40000)]))
    for shape in [(701, 3), (51, 40), (3, 0)]:
        check_unique(rng.integers(0, 2, shape, np.int32), 0, False, 7)

    for shape in [(1, 1, 100), (1, 1, 2100), (2, 5, 301)]:
        check_nms(rng, *shape)

    for shape in [(33,), (101, 101)]:
        x = rng.integers(0, 2, shape, np.int32)
        kernel = NonZero(TensorSpec(x.shape, x.dtype))
        kernel.warm_up()
        np.testing.assert_array_equal(run_kernel(kernel, [cupy.asarray(x)])[0].get(), np.nonzero(x))

    launch.MAX_BLOCKS = 2  # So that each block sorts several tiles.
    for length in (9002, 20001, 30001):
        check_unique(rng.integers(0, 2**31, length, np.int32))
        check_unique(rng.integers(0, 2**63, length))
        check_nms(rng, 1, length // 100, 100)
    print("every result equals the CPU's")


def main() -> int:
    if sys.argv[1:] == ["--exercise"]:
        exercise()
        return 0
    target = ["--error-exitcode=1", sys.executable, __file__, "--exercise"]
    runs = [subprocess.Popen(["compute-sanitizer", f"--tool={tool}", *target]) for tool in TOOLS]
    return max(abs(run.wait()) for run in runs)


if __name__ == "__main__":
    sys.exit(main())
