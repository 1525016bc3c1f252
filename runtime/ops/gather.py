"""Gather, GatherElements and GatherND."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from runtime.ops.arrays import Array, Shape, array_module, normalize_axis, store, with_extent
from runtime.ops.base import Operand, Operands, Operator

if TYPE_CHECKING:
    from runtime.cuda.check_indices import IndexCheck


class IndexingOperator(Operator):
    """A bad index raises `IndexError` on the host, and the target's fault flag on the device."""

    _device_check: IndexCheck | None = None

    def warm_up(self) -> None:
        if self.on_device:
            from runtime.cuda.check_indices import IndexCheck

            self._device_check = IndexCheck(self._index_dtype, self.target.fault_flag, self.node.index + 1)

    def _start(self, inputs: Operands) -> None:
        self._index_dtype = inputs.at(1).dtype
        super()._start(inputs)

    def _positions(self, indices: Array, extent: int) -> Array:
        if isinstance(indices, np.ndarray):
            return _positions_on_host(indices, extent)
        assert self._device_check is not None, "warm_up comes first"
        return self._device_check.positions(indices, extent)


def out_of_range(index: int, extent: int) -> str:
    return f"index {index} is out of range for an axis of size {extent}"


def _positions_on_host(indices: NDArray[Any], extent: int) -> NDArray[Any]:
    positions = indices.astype(np.int64)
    bad = (positions < -extent) | (positions >= extent)
    if bad.any():
        raise IndexError(out_of_range(positions[bad][0], extent))
    positions[positions < 0] += extent
    return positions


def _check_ahead(indices: Operand, extents: Shape) -> None:
    """Raise now for what is known to be a bad index. `indices` holds runs of one index for each of `extents`."""
    if 0 in extents and 0 not in indices.shape:
        raise IndexError("every index is out of range for an axis of size 0")
    if indices.value is not None:
        for component, extent in enumerate(extents):
            _positions_on_host(indices.value.reshape(-1)[component :: len(extents)], extent)


class Gather(IndexingOperator):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        data, indices = inputs.shapes()
        axis = normalize_axis(self.node.attributes["axis"], len(data))
        _check_ahead(inputs.at(1), data[axis : axis + 1])
        self._grouped = (math.prod(data[:axis]), data[axis], math.prod(data[axis + 1 :]))
        return [data[:axis] + indices + data[axis + 1 :]]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        data, indices = inputs
        positions = self._positions(indices.reshape(-1), self._grouped[1])
        out = outputs[0].reshape(with_extent(self._grouped, 1, indices.size))
        data.reshape(self._grouped).take(positions, axis=1, out=out)


class GatherElements(IndexingOperator):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        data, indices = inputs.shapes()
        self._axis = axis = normalize_axis(self.node.attributes["axis"], len(data))
        if len(data) != len(indices) or any(indices[i] > data[i] for i in range(len(data)) if i != axis):
            raise ValueError(f"indices of shape {list(indices)} do not fit data of shape {list(data)}")
        _check_ahead(inputs.at(1), data[axis : axis + 1])
        self._reached = tuple(slice(extent) for extent in with_extent(indices, axis, data[axis]))
        return [indices]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        data, indices = inputs
        positions = self._positions(indices, data.shape[self._axis])
        store(outputs[0], array_module(data).take_along_axis(data[self._reached], positions, self._axis))


class GatherND(IndexingOperator):
    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        data, indices = inputs.shapes()
        batch_rank = self.node.attributes.get("batch_dims", 0)
        if (
            not 0 <= batch_rank < min(len(data), len(indices))
            or data[:batch_rank] != indices[:batch_rank]
            or batch_rank + indices[-1] > len(data)
        ):
            raise ValueError(
                f"indices of shape {list(indices)} do not fit data of shape {list(data)} with batch_dims={batch_rank}"
            )
        self._extents = data[batch_rank : batch_rank + indices[-1]]
        _check_ahead(inputs.at(1), self._extents)
        self._tuples = (math.prod(data[:batch_rank]), math.prod(indices[batch_rank:-1]), indices[-1])
        element = data[batch_rank + indices[-1] :]
        self._element_size = math.prod(element)
        return [indices[:-1] + element]

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], workspace: Array | None) -> None:
        data, tuples = inputs[0], inputs[1].reshape(self._tuples)
        xp = array_module(data)
        rows = xp.broadcast_to(xp.arange(self._tuples[0]).reshape(-1, 1), self._tuples[:2])
        for component, extent in enumerate(self._extents):
            rows = rows * extent + self._positions(tuples[:, :, component], extent)
        out = outputs[0].reshape(-1, self._element_size)
        data.reshape(-1, self._element_size).take(rows.reshape(-1), axis=0, out=out)
