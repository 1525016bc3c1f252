from collections import deque

import cupy as cp
import numpy as np

rule_90 = cp.ElementwiseKernel(
    "raw int32 cells, int32 n", "int32 out", "out = cells[(i + n - 1) % n] ^ cells[(i + 1) % n]", "rule_90"
)


def generations(seed):
    stream = cp.cuda.Stream()
    with stream:
        cells = cp.asarray(seed, dtype=cp.int32)
        following = cp.empty_like(cells)
        rule_90(cells, cells.size, following)
        stream.begin_capture()
        rule_90(cells, cells.size, following)
        cells[:] = following
        graph = stream.end_capture()
    while True:
        graph.launch(stream)
        stream.synchronize()
        yield cells  # here


def steps_until_repeat(seed, limit=20):
    recent = deque(maxlen=8)
    for step, cells in enumerate(generations(seed)):
        if step == limit or any(bool((cells == old).all()) for old in recent):  # here
            return step
        recent.append(cells)  # here


def main():
    seed = np.array([0, 0, 1, 0, 0, 0, 0])
    seen, cells = [], seed
    while (cells := np.roll(cells, 1) ^ np.roll(cells, -1)).tolist() not in seen:
        seen.append(cells.tolist())
    return [steps_until_repeat(seed)], [len(seen)]
