"""ONNX Unique on CUDA. The algorithm is in unique.cu."""

from __future__ import annotations

import random
from collections.abc import Sequence

import cupy

from runtime import device
from runtime.counters import totals
from runtime.cuda.arguments import KINDS, struct_of, view_of
from runtime.cuda.launch import clear, load_phases
from runtime.kernel import CaptureSupport, Kernel, OutputPolicy, SizedKernel, TensorSpec
from runtime.outputs import KernelSizedOutput
from runtime.signatures import ALL_FOUR, UniqueSignature, require_indexable
from runtime.workspace import Layout

# As in unique.cu.
UNIQUE_CLEARED_BYTES = 131072
UNIQUE_STATE_BYTES = 667648
UNIQUE_SHARED_BYTES = 61696

#: Up to here one block does it all, and needs neither cleared memory nor a cooperative launch.
ONE_BLOCK_ITEMS = 4096
ITEMS_PER_BLOCK = 2048
WRITES_PER_BLOCK = 1024
#: Inverse indices are scattered into this many elements at a time, which then stay in the L2 cache.
WINDOW_ITEMS = 2**21
MAX_WINDOWS = 16
#: No fixed input collides in the hash table of every process. Results do not depend on the seed.
HASH_SEED = random.SystemRandom().getrandbits(32)


class Unique(SizedKernel):
    """Outputs: values, indices, inverse_indices, counts."""

    output_policy = OutputPolicy.DeviceWorkspace
    on_device = True

    def __init__(
        self, x: TensorSpec, axis: int | None = None, sorted: bool = True, wanted: Sequence[bool] = ALL_FOUR
    ) -> None:
        self._signature = UniqueSignature(x, axis, wanted)
        self._phases = _Phases(self._signature, sorted, 0)
        self.output_dtypes = self._signature.output_dtypes
        self.workspace_bytes = self._phases.workspace_bytes

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.unsupported(
            "Unique takes the two-phase path: an 8-byte count D2H, then a dynamic output allocation"
        )

    def warm_up(self) -> None:
        self._phases.load()

    def prepare(self, inputs: Sequence[cupy.ndarray], workspace: cupy.ndarray) -> list[KernelSizedOutput | None]:
        signature = self._signature
        if signature.length == 0:
            return signature.describe(0)
        self._phases.group(inputs[0], workspace)
        # Slices with no elements are all equal.
        return signature.describe(device.read_count(workspace) if signature.width else 1)

    def materialize(
        self, inputs: Sequence[cupy.ndarray], outputs: Sequence[cupy.ndarray | None], workspace: cupy.ndarray
    ) -> None:
        if self._signature.length:
            self._phases.write(inputs[0], workspace, outputs, None, _ALL_GROUPS, 0)


class BoundedUnique(Kernel):
    """Unique's outputs for the first `size` groups, padded, then the true number of groups."""

    on_device = True

    def __init__(
        self,
        x: TensorSpec,
        size: int,
        axis: int | None = None,
        sorted: bool = True,
        wanted: Sequence[bool] = ALL_FOUR,
        fill_value: float = 0,
    ) -> None:
        signature = UniqueSignature(x, axis, wanted)
        self.output_specs = signature.bounded_specs(size)
        self._size = int(size)
        require_indexable("Unique's padded values", self._size * signature.width)
        self._empty = signature.length == 0
        self._fill_bits = int(signature.fill(fill_value).view(f"i{x.dtype.itemsize}"))
        self._phases = _Phases(signature, sorted, self._size)
        self.workspace_bytes = self._phases.workspace_bytes

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.supported()

    def warm_up(self) -> None:
        self._phases.load()

    def execute(
        self, inputs: Sequence[cupy.ndarray], outputs: Sequence[cupy.ndarray | None], workspace: cupy.ndarray
    ) -> None:
        if self._empty:
            clear(workspace, UNIQUE_CLEARED_BYTES)
        else:
            self._phases.group(inputs[0], workspace)
        self._phases.write(inputs[0], workspace, outputs[:4], outputs[4], self._size, self._fill_bits)


_ALL_GROUPS = -1


class _Phases:
    """The two launches, and the workspace that they share."""

    def __init__(self, signature: UniqueSignature, in_order: bool, padding: int) -> None:
        length, width = signature.length, signature.width
        self._elements = length * max(width, 1)
        require_indexable("Unique's input", self._elements)
        self._written = max(self._elements, padding * max(width, 1))
        self._itemsize = signature.dtype.itemsize
        self._axis = signature.axis or 0

        side = -(-length // 64) * 64
        key_bytes = max(self._itemsize, 4)
        layout = Layout(UNIQUE_STATE_BYTES)
        keys = layout.add(key_bytes * (2 * side if width == 1 else length * width))
        positions = layout.add(4 * 2 * side)
        heads, firsts = layout.add(side // 4), layout.add(side // 4)
        self.workspace_bytes = layout.nbytes

        windows = -(-length // WINDOW_ITEMS) if 0 < length <= WINDOW_ITEMS * MAX_WINDOWS else 1
        how = [KINDS[signature.dtype.kind], bool(in_order), HASH_SEED, windows]
        self._plan = struct_of([length, width, signature.inner, *how, side, keys, positions, heads, firsts])

    def load(self) -> None:
        defines = (f"BYTES={self._itemsize}",)
        self._prepare, self._materialize = load_phases("unique", defines, UNIQUE_SHARED_BYTES)
        many = self._elements > ONE_BLOCK_ITEMS
        self._prepare_blocks = self._prepare.blocks_for(self._elements, ITEMS_PER_BLOCK) if many else 1
        self._materialize_blocks = self._materialize.blocks_for(self._written, WRITES_PER_BLOCK)

    def group(self, x: cupy.ndarray, workspace: cupy.ndarray) -> None:
        if self._prepare_blocks > 1:
            clear(workspace, UNIQUE_CLEARED_BYTES)
        self._prepare.launch(self._prepare_blocks, (self._plan, view_of(x, self._axis), x, workspace))
        totals().algorithm_passes += 1

    def write(
        self,
        x: cupy.ndarray,
        workspace: cupy.ndarray,
        outputs: Sequence[cupy.ndarray | None],
        count: cupy.ndarray | None,
        capacity: int,
        fill_bits: int,
    ) -> None:
        arguments = (self._plan, view_of(x, self._axis), x, workspace, *outputs, count, capacity, fill_bits)
        self._materialize.launch(self._materialize_blocks, arguments)
