import cupy as cp
import numpy as np


class Lotka:
    def __init__(self, stream):
        self.stream = stream
        self.state, self.rate, self.meetings = cp.ones(2), cp.zeros(2), cp.zeros(2)
        self.growth = cp.asarray([1.0, -1.5])
        self.coupling = cp.asarray([-0.5, 0.75])
        self._evaluate()
        stream.begin_capture()
        self._evaluate()
        self.graph = stream.end_capture()

    def _evaluate(self):
        cp.multiply(self.coupling, self.state[::-1], out=self.meetings)
        self.meetings += self.growth
        cp.multiply(self.meetings, self.state, out=self.rate)

    def __call__(self, state):
        cp.copyto(self.state, state)
        self.graph.launch(self.stream)
        return self.rate.copy()


def rk4(rate, y, h):
    k1 = rate(y)
    k2 = rate(y + h / 2 * k1)
    k3 = rate(y + h / 2 * k2)
    k4 = rate(y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def host_rate(y):
    return y * (np.array([1.0, -1.5]) + np.array([-0.5, 0.75]) * y[::-1])


def main():
    want = np.array([4.0, 1.0])
    with cp.cuda.Stream() as stream:
        system = Lotka(stream)
        y = cp.asarray(want)
        for _ in range(3):
            y = rk4(system, y, 0.3)
            want = rk4(host_rate, want, 0.3)
        return y.get().tolist(), want.tolist()
