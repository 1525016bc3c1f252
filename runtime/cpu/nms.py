"""ONNX NonMaxSuppression on NumPy.

The candidates of every (batch, class) segment are sorted together, then settled a tile at a time: first against the
boxes that their segment has already kept, then against each other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.counters import totals
from runtime.cpu.keys import ordered_keys
from runtime.kernel import Kernel, SizedKernel, TensorSpec
from runtime.outputs import KernelSizedOutput
from runtime.signatures import INT64, NO_INDEX, NmsSignature, host_iou_threshold, host_limit, nms_scalars

TILE = 96
#: Pairs of boxes per NumPy call: enough to hide the cost of the call, few enough to stay in the cache.
PAIRS = 1 << 15

#: Five rows: the two low edges, the two high edges and the area. A column per box.
Extents = NDArray[np.float32]


class NonMaxSuppression(SizedKernel):
    """Output: int64 rows `[batch, class, box]`, in batch, class and score order."""

    output_dtypes = (INT64,)

    def __init__(self, inputs: Sequence[TensorSpec | None], center_point_box: int = 0) -> None:
        self._signature = NmsSignature(inputs, center_point_box)

    def compute(self, inputs: Sequence[NDArray[Any]]) -> list[KernelSizedOutput | None]:
        return [KernelSizedOutput.owning(_select(inputs, self._signature))]


class BoundedNonMaxSuppression(Kernel):
    """Outputs: the first `size` rows, padded with -1, then the true number of rows."""

    def __init__(self, inputs: Sequence[TensorSpec | None], size: int, center_point_box: int = 0) -> None:
        self._signature = NmsSignature(inputs, center_point_box)
        self.output_specs = self._signature.bounded_specs(size)

    def execute(self, inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]], workspace: None) -> None:
        padded, count = outputs
        rows = _select(inputs, self._signature)
        padded[: len(rows)] = rows[: len(padded)]
        padded[len(rows) :] = NO_INDEX
        count[...] = len(rows)


def _select(inputs: Sequence[NDArray[Any]], signature: NmsSignature) -> NDArray[np.int64]:
    totals().algorithm_passes += 1
    limit, iou_threshold, score_threshold = nms_scalars(inputs)
    limit, iou_threshold = host_limit(limit), np.float32(host_iou_threshold(iou_threshold))
    if limit == 0 or signature.scores == 0:
        return np.empty((0, 3), np.int64)
    # Infinite and NaN coordinates are legal, and so is a threshold past float32's range.
    with np.errstate(all="ignore"):
        candidates = _Candidates(inputs[0], inputs[1], score_threshold, signature)
        segment, box = candidates.locate(_suppress(candidates, limit, iou_threshold))
    return np.stack([*np.divmod(segment, signature.classes), box], axis=1)


class _Candidates:
    """The scores that pass the filter, as sorted keys `(segment * 2**32 + descending score) * boxes + box`."""

    def __init__(
        self, boxes: NDArray[np.float32], scores: NDArray[np.float32], threshold: Any, signature: NmsSignature
    ) -> None:
        self._boxes = boxes
        self._signature = signature
        passing = ~np.isnan(scores) if threshold is None else scores > np.asarray(threshold, np.float32).reshape(())
        position = np.flatnonzero(passing).view(np.uint64)
        keys = (~ordered_keys(scores.reshape(-1)[position.view(np.int64)])).astype(np.uint64)
        keys += position // signature.boxes * (2**32 - 1)  # `position` adds the one that is missing.
        keys *= signature.boxes
        keys += position
        keys.sort()
        self.keys: NDArray[np.uint64] = keys

    def locate(self, keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The segment and the box of each key."""
        rest, box = np.divmod(keys, self._signature.boxes)
        return (rest >> 32).view(np.int64), box.view(np.int64)

    def segment_end(self, segment: int) -> int:
        return int(np.searchsorted(self.keys, np.uint64((segment + 1 << 32) * self._signature.boxes)))

    def extents(self, segment: NDArray[np.int64], box: NDArray[np.int64]) -> Extents:
        corners = self._boxes[segment // self._signature.classes, box].T
        first, second = corners[:2], corners[2:]
        extents = np.empty((5, len(box)), np.float32)
        if self._signature.center_point_box:
            half = second / 2
            extents[:2], extents[2:4] = first - half, first + half
        else:
            extents[:2], extents[2:4] = np.minimum(first, second), np.maximum(first, second)
        np.multiply(extents[2] - extents[0], extents[3] - extents[1], out=extents[4])
        return extents


def _suppress(candidates: _Candidates, limit: int, threshold: np.float32) -> NDArray[np.uint64]:
    """The keys that greedy suppression keeps."""
    selected = [candidates.keys[:0]]
    open_segment, open_kept = -1, np.empty((5, 0), np.float32)
    cursor, window = 0, TILE
    while cursor < len(candidates.keys):
        keys = candidates.keys[cursor : cursor + window]
        segment, box = candidates.locate(keys)
        extents = candidates.extents(segment, box)

        continuing = int(np.searchsorted(segment, open_segment, "right"))
        alive = np.concatenate(
            [_survivors(extents[:, :continuing], open_kept, threshold), np.arange(continuing, len(keys))]
        )
        examined = len(keys) if len(alive) <= TILE else int(alive[TILE])
        alive = alive[:TILE]
        cursor += examined
        # Where most candidates fall to earlier boxes, look at more of them to fill a tile.
        window = min(TILE * examined // max(len(alive), 1), PAIRS)

        kept = alive[_settle(extents[:, alive], segment[alive], threshold)]
        kept_segment = segment[kept]
        place = np.arange(len(kept)) - np.searchsorted(kept_segment, kept_segment)
        place[kept_segment == open_segment] += open_kept.shape[1]
        kept = kept[place < limit]
        selected.append(keys[kept])

        last_segment = int(segment[examined - 1])
        newly_kept = extents[:, kept[segment[kept] == last_segment]]
        open_kept = np.concatenate([open_kept, newly_kept], axis=1) if last_segment == open_segment else newly_kept
        open_segment = last_segment
        if open_kept.shape[1] == limit:
            cursor = candidates.segment_end(open_segment)
    return np.concatenate(selected)


def _survivors(extents: Extents, kept: Extents, threshold: np.float32) -> NDArray[np.int64]:
    """The columns of `extents` that no box in `kept` suppresses."""
    alive = np.arange(extents.shape[1])
    start = 0
    while start < kept.shape[1] and len(alive):
        stop = start + max(PAIRS // len(alive), 1)
        # NumPy is fastest with the longer operand along the rows.
        if min(stop, kept.shape[1]) - start > len(alive):
            suppressed = _overlaps(extents[:, alive], kept[:, start:stop], threshold).any(axis=1)
        else:
            suppressed = _overlaps(kept[:, start:stop], extents[:, alive], threshold).any(axis=0)
        alive = alive[~suppressed]
        start = stop
    return alive


def _settle(extents: Extents, segment: NDArray[np.int64], threshold: np.float32) -> NDArray[np.bool_]:
    """Greedy suppression within one tile."""
    suppresses = _overlaps(extents, extents, threshold)
    suppresses &= _LATER[: len(segment), : len(segment)]
    if len(segment) and segment[0] != segment[-1]:
        suppresses &= segment[:, None] == segment
    # Each round settles at least one more box, and usually nearly all of them.
    kept: NDArray[np.bool_] = np.logical_not(suppresses.any(axis=0))
    while not np.array_equal(again := np.logical_not(suppresses[kept].any(axis=0)), kept):
        kept = again
    return kept


_LATER = np.triu(np.ones((TILE, TILE), np.bool_), 1)


def _overlaps(rows: Extents, columns: Extents, threshold: np.float32) -> NDArray[np.bool_]:
    """Whether each pair's IoU is above `threshold`, rounded step by step as the CUDA kernel rounds it."""
    down, across = np.ascontiguousarray(rows)[:, :, None], np.ascontiguousarray(columns)[:, None, :]
    sides = np.minimum(down[2:4], across[2:4])
    sides -= np.maximum(down[:2], across[:2])
    intersects = sides[0] > 0
    intersects &= sides[1] > 0
    intersection = np.multiply(sides[0], sides[1], out=sides[0])
    union = np.add(down[4], across[4], out=sides[1])
    union -= intersection
    intersects &= np.divide(intersection, union, out=intersection) > threshold
    result: NDArray[np.bool_] = intersects
    return result
