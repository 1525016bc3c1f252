import math

import cupy as cp


def ricker(t, frequency):
    arg = (math.pi * frequency * (t - 1 / frequency)) ** 2
    return (1 - 2 * arg) * math.exp(-arg)


class Survey:
    def __init__(self, cells, dt):
        self.pressure = cp.zeros(cells)
        self.footprint = cp.exp(-(cp.linspace(-2, 2, cells) ** 2))
        self.kick = cp.zeros(cells)
        self.dt, self.shot = dt, 0

    @property
    def time(self):
        return self.shot * self.dt

    def inject(self):
        cp.multiply(self.footprint, ricker(self.time, 2.0), out=self.kick)  # here
        self.pressure *= 0.9
        self.pressure += self.kick

    def run(self, steps, stream=None):
        launch = self.inject
        if stream is not None:
            stream.begin_capture()
            self.inject()
            launch = stream.end_capture().launch
        for self.shot in range(steps):  # here
            launch()
        return self.pressure.get().tolist()


def main():
    with cp.cuda.Stream() as stream:
        expected = Survey(5, 0.1).run(6)
        return Survey(5, 0.1).run(6, stream), expected
