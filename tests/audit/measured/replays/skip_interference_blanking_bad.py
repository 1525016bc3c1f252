import cupy as cp
import numpy as np

blank = cp.ElementwiseKernel("T x, T limit", "T y", "y = abs(x) > limit ? (T)0 : x", "blank")


class Stage:
    needs_host = False

    def __init__(self, stream):
        self.stream = stream

    def run(self, samples):
        if self.needs_host and self.stream.is_capturing():  # here
            return  # here
        self.apply(samples)  # here


class Gain(Stage):
    def apply(self, samples):
        samples *= 2.0


class Blanker(Stage):
    needs_host = True

    def apply(self, samples):
        spikes = cp.flatnonzero(cp.abs(samples) > 10.0)
        samples[spikes] = 0.0  # here


class Monitor(Stage):
    needs_host = True

    def apply(self, samples):
        self.level = float(cp.abs(samples).mean())


def main():
    stream = cp.cuda.Stream()
    chain = [kind(stream) for kind in (Gain, Blanker, Monitor)]
    with stream:
        samples = cp.zeros(4)
        for stage in chain:
            stage.run(samples)
        stream.begin_capture()
        for stage in chain:
            stage.run(samples)
        graph = stream.end_capture()
        samples.set(np.array([1.0, 40.0, -2.0, 3.0]))
        graph.launch()
        return samples.get().tolist(), [2.0, 0.0, -4.0, 6.0]
