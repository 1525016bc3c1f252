"""Runs the GPU tests of generated kernels and of RoiAlign under compute-sanitizer. Needs a GPU and pytest-xdist.

python scripts/sanitize_compiler.py
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cupy

from runtime import CaptureSupport, Kernel
from runtime.compiler.cuda.tuning import Tuner
from runtime.compiler.launches import Layout, Product
from runtime.graph.memory import MemoryPlan
from runtime.graph.program import Program
from runtime.ops.arrays import Array

#: With the tests for each. The one that racecheck leaves out is about the libraries alone.
TOOLS = {"memcheck": "", "racecheck": "not unless_tf32_is_asked_for"}
KERNELS = "regex=^(attention|by_row|pointwise|reduction|roi_align)$"
TESTS = [
    "tests/runtime/compiler",
    "tests/runtime/onnx_models/test_spatial.py",
    "tests/runtime/onnx_models/test_bind.py",
]


class PlainProduct(Kernel):
    """A `Product` by CuPy's elementwise kernels."""

    on_device = True

    def __init__(self, product: Product) -> None:
        self._product = product

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.supported()

    def execute(self, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any) -> None:
        product = self._product
        layouts = (product.a, product.b, product.out._replace(strides=(0, 0, 1)), product.out)
        a, b, bias, residual = (
            0 if array is None else _strided(array, layout).astype(cupy.float64)
            for array, layout in zip(inputs, layouts, strict=True)
        )
        y = (cupy.expand_dims(a, 3) * cupy.expand_dims(b, 1)).sum(2) + bias + residual
        if product.activation == "Gelu":
            y = y * (1 + cupy.tanh(0.7978845608 * (y + 0.044715 * y**3))) / 2
        _strided(outputs[0], product.out)[...] = cupy.maximum(y, 0) if product.activation == "Relu" else y


def _strided(array: cupy.ndarray, layout: Layout) -> cupy.ndarray:
    return cupy.ndarray(layout.shape, layout.dtype, array.data, [n * layout.dtype.itemsize for n in layout.strides])


def keep_buffers_apart() -> None:
    """Gives each buffer an allocation of its own. In a pool or a block, a write past its end would go unseen."""
    cupy.cuda.set_allocator(None)
    move_in = Program._move_in

    def move_in_apart(program: Program) -> dict[str, Array]:
        program._outside.update((buffer, program._machine.allocate(buffer.nbytes)) for buffer in program.memory.offsets)
        program.memory = MemoryPlan(0, {})
        return move_in(program)

    Program._move_in = move_in_apart


def leave_out_libraries() -> None:
    """On Hopper, some library kernels end racecheck with an internal error, though it is not checking them."""
    Tuner._candidates = lambda tuner, routine: [PlainProduct(routine)] if isinstance(routine, Product) else []


def pytest_configure() -> None:
    keep_buffers_apart()
    if os.environ["SANITIZER_TOOL"] == "racecheck":
        leave_out_libraries()


def main() -> int:
    tests = [sys.executable, "-m", "pytest", "-q", "-n6", "-mgpu", "--require-gpu", "-p", "scripts.sanitize_compiler"]
    # cuda.bindings looks for every function of the driver, and the sanitizer would count each that it lacks.
    options = ["--error-exitcode=1", "--report-api-errors=no", "--target-processes=all", "--kernel-name", KERNELS]
    runs = [
        subprocess.Popen(
            ["compute-sanitizer", f"--tool={tool}", *options, *tests, "-k", only, *TESTS],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"SANITIZER_TOOL": tool},
        )
        for tool, only in TOOLS.items()
    ]
    return max(abs(run.wait()) for run in runs)


if __name__ == "__main__":
    sys.exit(main())
