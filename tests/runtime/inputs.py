"""Seeded inputs for Unique, NonMaxSuppression and NonZero, and a way to run one test on both devices."""

import numpy as np
import pytest

from runtime.kernel import TensorSpec

DTYPES = [np.dtype(code) for code in "?bBhHiIqQefd"]


def to_device(value):
    import cupy

    return cupy.asarray(value)


#: Gives a test `put`, which moves an array to the device under test.
on_both_devices = pytest.mark.parametrize(
    "put", [pytest.param(np.asarray, id="cpu"), pytest.param(to_device, id="cuda", marks=pytest.mark.gpu)]
)


def spec_of(array):
    return None if array is None else TensorSpec(array.shape, array.dtype)


def awkward_values(dtype):
    """Extremes, both zeros, infinities, subnormals, and NaNs of either sign with several payloads."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([info.min, info.min + 1, 0, 1, info.max // 2, info.max // 2 + 1, info.max - 1, info.max], dtype)
    info, unsigned = np.finfo(dtype), np.dtype(f"u{dtype.itemsize}")
    tiny = info.smallest_subnormal
    numbers = np.array([0, tiny, 2 * tiny, info.smallest_normal, 1, info.max, np.inf], dtype).view(unsigned)
    nans = numbers[-1] | np.array([1, 5, 1 << info.nmant - 1, (1 << info.nmant) - 1], unsigned)
    positive = np.concatenate([numbers, nans])
    return np.concatenate([positive, positive | unsigned.type(1 << 8 * dtype.itemsize - 1)]).view(dtype)


def draw(rng, dtype, shape, distinct):
    """Elements from a pool of at most `distinct` bit patterns, with awkward values among them."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.integers(0, min(distinct, 2), shape).astype(dtype)
    pool = np.frombuffer(rng.bytes(distinct * dtype.itemsize), dtype).copy()
    awkward = rng.permutation(awkward_values(dtype))[: (distinct + 1) // 2]
    pool[: len(awkward)] = awkward
    return rng.choice(pool, shape)


def clustered(rng, length, sizes):
    """Random int64 keys, with a cluster of neighbouring values for each of `sizes` and at each end of the range."""
    info = np.iinfo(np.int64)
    x = rng.integers(info.min // 2, info.max // 2, length)
    clusters = [x[index] + rng.integers(0, size, size) for index, size in enumerate(sizes)]
    planted = np.concatenate([*clusters, info.min + np.arange(9), info.max - np.arange(9)])
    x[: len(planted)] = planted
    return rng.permutation(x)


def detections(rng, batches, classes, count, *, canvas=100, on_grid=False):
    """Boxes and scores. On a grid there are ties, empty boxes, flipped corners and IoUs that equal simple fractions."""
    if on_grid:
        corner = rng.integers(0, canvas, (batches, count, 2))
        boxes = np.concatenate([corner, corner + rng.integers(-4, 5, corner.shape)], axis=2)
        scores = rng.integers(-4, 12, (batches, classes, count)) / 8
    else:
        corner = rng.uniform(0, canvas, (batches, count, 2))
        boxes = np.concatenate([corner, corner + rng.uniform(5, 30, corner.shape)], axis=2)
        scores = rng.random((batches, classes, count))
    return boxes.astype(np.float32), scores.astype(np.float32)
