import cupy as cp
import numpy as np


class PixelStatistics:
    def __init__(self, shape):
        self.frames = 0
        self.total = cp.zeros(shape)
        self.squares = cp.zeros(shape)
        self._scratch = cp.zeros(shape)

    def accumulate(self, frame):
        self.total += frame
        cp.square(frame, out=self._scratch)
        self.squares += self._scratch
        self.frames += 1  # here

    @property
    def variance(self):
        mean = self.total / self.frames  # here
        return self.squares / self.frames - mean**2


def characterise(exposures):
    stream = cp.cuda.Stream(non_blocking=True)
    with stream:
        frame = cp.asarray(exposures[0])
        statistics = PixelStatistics(frame.shape)
        statistics.accumulate(frame)
        stream.begin_capture()
        statistics.accumulate(frame)
        graph = stream.end_capture()
        for exposure in exposures[1:]:
            frame.set(exposure)
            graph.launch()
        return cp.asnumpy(statistics.variance)


def main():
    exposures = np.random.default_rng(0).normal(10.0, 2.0, size=(6, 2, 2))
    return characterise(exposures).tolist(), exposures.var(axis=0).tolist()
