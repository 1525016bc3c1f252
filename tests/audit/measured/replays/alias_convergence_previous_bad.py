import cupy as cp
import numpy as np


def solve(stream, tolerance=0.3):
    estimate = cp.full(2, 16.0)
    cp.multiply(estimate, 0.5, out=estimate)
    stream.begin_capture()
    cp.multiply(estimate, 0.5, out=estimate)  # here
    graph = stream.end_capture()
    for _ in range(20):
        previous = estimate.ravel()  # here
        graph.launch(stream)  # here
        if np.abs((estimate - previous).get()).max() < tolerance:  # here
            break
    return estimate


def main():
    with cp.cuda.Stream(non_blocking=True) as stream:
        return solve(stream).get().tolist(), [0.25, 0.25]
