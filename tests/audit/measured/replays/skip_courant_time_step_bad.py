import cupy as cp
import numpy as np


class Advection:
    def __init__(self, velocity):
        self.velocity = cp.asarray(velocity)
        self.position = cp.zeros_like(self.velocity)
        self.move = cp.zeros_like(self.velocity)
        self.dt = 0.0

    def choose_step(self):
        if cp.cuda.get_current_stream().is_capturing():  # here
            return self.dt  # here
        self.dt = 0.5 / float(self.velocity.max())  # here
        return self.dt

    def step(self):
        cp.multiply(self.velocity, self.choose_step(), out=self.move)  # here
        self.position += self.move
        self.velocity += 1.0


def main():
    with cp.cuda.Stream() as stream:
        reference, flow = Advection(np.array([1.0, 2.0])), Advection(np.array([1.0, 2.0]))
        for _ in range(4):
            reference.step()
        flow.step()
        stream.begin_capture()
        flow.step()
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        return flow.position.tolist(), reference.position.tolist()
