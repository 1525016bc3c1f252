"""ONNX Unique on CUDA. The algorithm is in unique.cu."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Callable, Sequence

import cupy

from runtime import device, keep_alive
from runtime.counters import totals
from runtime.cuda.arguments import (
    CONTIGUOUS,
    I64,
    KINDS,
    POINTER,
    SORT_TILE,
    VIEW,
    DeviceTensor,
    struct_format,
    struct_of,
    tensor_arguments,
    tile_starts_bytes,
)
from runtime.cuda.launch import PASSWORD, Entry, load_entry
from runtime.kernel import CaptureSupport, Kernel, OutputPolicy, SizedKernel, TensorSpec
from runtime.outputs import KernelSizedOutput
from runtime.signatures import ALL_FOUR, INT64, UniqueSignature, require_indexable
from runtime.streams import Result
from runtime.workspace import Layout

# As in unique.cu, rank_sort.cuh and scatter.cuh.
BIN_TILE = 4096
RANK_SORT_ITEMS = 6144
UNIQUE_STATE_BYTES = 667648
UNIQUE_SHARED_BYTES = 61696
_COMMON = (struct_format(15), VIEW, POINTER, POINTER)
PREPARE = Entry("unique.cu", "unique_prepare", _COMMON, UNIQUE_SHARED_BYTES, cooperative=True)
BIN = Entry("unique.cu", "unique_bin", (*_COMMON, POINTER))
MATERIALIZE = Entry("unique.cu", "unique_materialize", (*_COMMON, *[POINTER] * 5, I64, I64))

ITEMS_PER_BLOCK = 512
RANKED_PER_BLOCK = 32
WRITES_PER_BLOCK = 512
#: Lengths whose inverse indices are binned before they are written: fewer stay in the L2 cache, and more would make
#: the bins too large.
BINNED_LENGTHS = range(2**20, 2**26 + 1)
#: No fixed input collides in the hash table of every process. Results do not depend on the seed.
HASH_SEED = secrets.randbits(32)


class Unique(SizedKernel):
    """Outputs: values, indices, inverse_indices, counts."""

    output_policy = OutputPolicy.DeviceWorkspace
    on_device = True

    def __init__(
        self, x: TensorSpec, axis: int | None = None, sorted: bool = True, wanted: Sequence[bool] = ALL_FOUR
    ) -> None:
        self._signature = UniqueSignature(x, axis, wanted)
        self._phases = _Phases(self._signature, sorted, 0)
        self._group_bytes = self._signature.width * x.dtype.itemsize
        self.output_dtypes = self._signature.output_dtypes
        self.workspace_bytes = self._phases.workspace_bytes
        #: Whether the GPU is done with the input once the count has arrived.
        self.reads_input_once = self._phases.copies_input and self._signature.length > 0

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.unsupported(
            "Unique takes the two-phase path: an 8-byte count D2H, then a dynamic output allocation"
        )

    def warm_up(self) -> None:
        self._phases.load()

    def prepare(self, inputs: Sequence[DeviceTensor], workspace: cupy.ndarray) -> list[KernelSizedOutput | None]:
        self._group(inputs[0], workspace)
        return self._signature.describe(self._count(inputs[0], workspace, 0, None))

    def materialize(
        self, inputs: Sequence[DeviceTensor], outputs: Sequence[cupy.ndarray | None], workspace: cupy.ndarray
    ) -> None:
        if self._signature.length:
            self._phases.write(inputs[0], workspace, [*_addresses(outputs), 0], _ALL_GROUPS, 0)

    def run(self, x: DeviceTensor, workspace: cupy.ndarray) -> tuple[cupy.ndarray | None, ...]:
        """What the executor makes of `prepare` and `materialize`, in the order that a small call needs.

        The GPU idles from the count's arrival to the next launch, so only three allocations come between them. All else
        is done while a kernel runs.
        """
        signature = self._signature
        wants_values, wants_indices, wants_inverse, wants_counts = signature.wanted
        self._group(x, workspace)
        inverse = Result((signature.length,), INT64) if wants_inverse else None
        inverse_address = 0 if inverse is None else inverse.data.ptr
        groups = self._count(x, workspace, inverse_address, keep_alive.release_finished)
        allocate = cupy.cuda.alloc
        values = allocate(groups * self._group_bytes) if wants_values else None
        indices = allocate(groups * 8) if wants_indices else None
        counts = allocate(groups * 8) if wants_counts else None
        if groups:
            addresses = (
                0 if values is None else values.ptr,
                0 if indices is None else indices.ptr,
                inverse_address,
                0 if counts is None else counts.ptr,
                0,
            )
            self._phases.write(x, workspace, addresses, _ALL_GROUPS, 0)
        return (
            None if values is None else Result((*signature.before, groups, *signature.after), signature.dtype, values),
            None if indices is None else Result((groups,), INT64, indices),
            inverse,
            None if counts is None else Result((groups,), INT64, counts),
        )

    def _group(self, x: DeviceTensor, workspace: cupy.ndarray) -> None:
        if self._signature.length:
            self._phases.group(x, workspace)

    def _count(
        self, x: DeviceTensor, workspace: cupy.ndarray, inverse_address: int, meanwhile: Callable[[], None] | None
    ) -> int:
        if self._signature.length == 0 or self._group_bytes == 0:  # Slices with no elements are all equal.
            return min(self._signature.length, 1)
        phases = self._phases
        launch_bin = functools.partial(phases.bin, x, workspace, inverse_address) if phases.binned else None
        return device.read_count(workspace, meanwhile, launch_bin)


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
        self._fill_bits = int(signature.fill(fill_value).view(f"i{x.dtype.itemsize}"))
        self._phases = _Phases(signature, sorted, self._size)
        self.workspace_bytes = self._phases.workspace_bytes

    def capture_support(self) -> CaptureSupport:
        return CaptureSupport.supported()

    def warm_up(self) -> None:
        self._phases.load()

    def execute(
        self, inputs: Sequence[DeviceTensor], outputs: Sequence[cupy.ndarray | None], workspace: cupy.ndarray
    ) -> None:
        self._phases.group(inputs[0], workspace)
        if self._phases.binned:
            self._phases.bin(inputs[0], workspace, 0)
        self._phases.write(inputs[0], workspace, _addresses(outputs), self._size, self._fill_bits)


_ALL_GROUPS = -1


def _addresses(outputs: Sequence[cupy.ndarray | None]) -> list[int]:
    return [0 if array is None else array.data.ptr for array in outputs]


class _Phases:
    """The launches, and the workspace that they share."""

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
        # The pairs come right after the keys, so that they can be the sort's second side until they are needed.
        keys, pairs = layout.add(key_bytes * length * width), layout.add(8 * side)
        positions, heads, firsts = layout.add(4 * 2 * side), layout.add(side // 4), layout.add(side // 4)
        offsets = [keys, pairs, positions, heads, firsts, layout.add(tile_starts_bytes(length))]
        self.workspace_bytes = layout.nbytes

        self.copies_input = width == 1 and length <= RANK_SORT_ITEMS
        self._copy_offset = pairs
        self.binned = signature.wanted[2] and width > 0 and length in BINNED_LENGTHS
        how = [KINDS[signature.dtype.kind], bool(in_order), self.binned, PASSWORD, HASH_SEED, side]
        self._plan = struct_of([length, width, signature.inner, *how, *offsets])

    def load(self) -> None:
        defines = (f"BYTES={self._itemsize}",)
        self._prepare, self._materialize = load_entry(PREPARE, defines), load_entry(MATERIALIZE, defines)
        self._bin = load_entry(BIN, defines)
        per_block = RANKED_PER_BLOCK if self._elements <= RANK_SORT_ITEMS else ITEMS_PER_BLOCK
        self._prepare_blocks = self._prepare.blocks_for(self._elements, per_block)
        # A second block on each multiprocessor slows the barriers, and pays only once the first has a full tile.
        if self._elements <= self._prepare.multiprocessors * SORT_TILE:
            self._prepare_blocks = min(self._prepare_blocks, self._prepare.multiprocessors)
        self._materialize_blocks = self._materialize.blocks_for(self._written, WRITES_PER_BLOCK)

    def group(self, x: DeviceTensor, workspace: cupy.ndarray) -> None:
        self._prepare.launch(self._prepare_blocks, self._plan, *tensor_arguments(x, self._axis), workspace.data.ptr)
        totals().algorithm_passes += 1

    def bin(self, x: DeviceTensor, workspace: cupy.ndarray, inverse_address: int) -> None:
        blocks = self._bin.blocks_for(self._elements, BIN_TILE)
        self._bin.launch(blocks, self._plan, *tensor_arguments(x, self._axis), workspace.data.ptr, inverse_address)

    def write(
        self, x: DeviceTensor, workspace: cupy.ndarray, addresses: Sequence[int], capacity: int, fill_bits: int
    ) -> None:
        """`addresses` are those of Unique's four outputs, then of the count. That of an omitted one is 0."""
        start = workspace.data.ptr
        view, address = (
            (CONTIGUOUS, start + self._copy_offset) if self.copies_input else tensor_arguments(x, self._axis)
        )
        self._materialize.launch(
            self._materialize_blocks, self._plan, view, address, start, *addresses, capacity, fill_bits
        )
