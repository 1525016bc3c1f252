import cupy as cp
import numpy as np


class Smoother:
    def __init__(self, size, stream=None):
        self.stream = stream or cp.cuda.Stream(non_blocking=True)  # here
        self.scratch = cp.zeros(size - 2)

    def apply(self, field):
        with self.stream:  # here
            cp.add(field[:-2], field[2:], out=self.scratch)  # here
            cp.multiply(self.scratch, 0.5, out=field[1:-1])


def main():
    stream = cp.cuda.Stream(non_blocking=True)
    want = np.array([1.0, 0.0, 0.0, 0.0, 3.0])
    smoother = Smoother(5)  # here
    field = cp.zeros(5)
    cp.cuda.Device().synchronize()
    with stream:
        smoother.apply(field)
        field += 0.0
        stream.begin_capture()
        field[1:-1] += 0.1
        smoother.apply(field)
        graph = stream.end_capture()
        cp.cuda.Device().synchronize()
        field.set(want)
        for _ in range(3):
            graph.launch()
            want[1:-1] += 0.1
            want[1:-1] = 0.5 * (want[:-2] + want[2:])
        return field.get().tolist(), want.tolist()
