"""The scatters, which exporters make of an assignment to a slice or through indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from runtime.ops.arrays import Array, Shape, array_module, store
from runtime.ops.base import Node, Operands
from runtime.ops.gather import ElementIndexing, IndexingOperator

if TYPE_CHECKING:
    from runtime.cuda.scatter_reduce import ScatterReduce

_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "max": np.maximum, "min": np.minimum, "mul": np.multiply}
_WIDEST = {"b": np.uint64, "f": np.float64, "i": np.int64, "u": np.uint64}


class Scatter(IndexingOperator):
    """Of several updates to one place, any may win. A reduction combines them in 64 bits, in any order."""

    _device_reduce: ScatterReduce | None = None

    @staticmethod
    def why_declined(node: Node) -> str | None:
        reduction = node.attributes.get("reduction", "none")
        return None if reduction in ("none", *_REDUCTIONS) else f"reduction {reduction!r} is not supported"

    def warm_up(self) -> None:
        super().warm_up()
        self._reduction: str = self.node.attributes.get("reduction", "none")
        self._wide = np.dtype(_WIDEST[np.dtype(self.node.output_dtypes[0]).kind])
        if self.on_device and self._reduction != "none":
            from runtime.cuda.scatter_reduce import ScatterReduce

            self._device_reduce = ScatterReduce(self._wide, self._reduction)

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        data, indices, updates = inputs
        store(outputs[0], data)
        if not updates.size:
            return
        positions = self._rows_named(indices, data.shape)
        updates = updates.reshape(positions.size, -1)
        rows = outputs[0].reshape(-1, updates.shape[1])
        if self._reduction == "none":
            rows[positions] = updates
            return
        totals = rows.astype(self._wide)
        if self._device_reduce is None:
            _REDUCTIONS[self._reduction].at(totals, positions, updates.astype(self._wide))
        else:
            self._device_reduce.apply(totals, positions, updates.astype(self._wide))
        store(rows, totals)

    def _rows_named(self, indices: Array, shape: Shape) -> Array:
        """Where each update goes, with the data seen as rows of one update's size."""
        return self._positions(indices)


class ScatterND(Scatter):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        data, indices, updates = inputs.shapes()
        if not indices or indices[-1] > len(data) or updates != indices[:-1] + data[indices[-1] :]:
            raise ValueError(
                f"indices of shape {list(indices)} and updates of shape {list(updates)} do not fit data of shape "
                f"{list(data)}"
            )
        self._index_into(data[: indices[-1]], inputs.at(1), 1, math.prod(indices[:-1]))
        return [data]


class ScatterElements(Scatter, ElementIndexing):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        data, indices, updates = inputs.shapes()
        if updates != indices:
            raise ValueError(f"updates have the shape {list(updates)}, but indices have {list(indices)}")
        self._index_along_axis(inputs)
        return [data]

    def _rows_named(self, indices: Array, shape: Shape) -> Array:
        flat = self._positions(indices).reshape(indices.shape) * math.prod(shape[self._axis + 1 :])
        for axis, extent in enumerate(indices.shape):
            if axis != self._axis and extent > 1:
                offsets = array_module(indices).arange(extent) * math.prod(shape[axis + 1 :])
                flat += offsets.reshape((-1,) + (1,) * (len(shape) - axis - 1))
        return flat.reshape(-1)
