import cupy as cp
import numpy as np

throw = cp.ElementwiseKernel(
    "raw float64 seed",
    "float64 hits",
    "double u = fmod(seed[0] + i * 0.618, 1.0); hits += u * u",
    "throw_darts",
)


class Integrator:
    def __init__(self, lanes):
        self.sums, self.seed = cp.zeros(lanes), cp.zeros(1)
        self.tally = {"samples": 0, "launches": 0}

    def batch(self):
        throw(self.seed, self.sums)
        self.seed += 0.137
        self._account()

    def _account(self):
        for name, amount in (("samples", self.sums.size), ("launches", 1)):
            self.tally[name] += amount  # here

    def estimate(self):
        return float(self.sums.sum()) / self.tally["samples"]  # here


def main():
    with cp.cuda.Stream() as stream:
        Integrator(8).batch()
        integrator = Integrator(8)
        stream.begin_capture()
        integrator.batch()
        graph = stream.end_capture()
        for _ in range(5):
            graph.launch()
        got = integrator.estimate()
    points = (0.137 * np.arange(5)[:, None] + 0.618 * np.arange(8)) % 1.0
    return [got], [(points**2).mean()]
