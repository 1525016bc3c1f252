import cupy as cp
import numpy as np


class Advection:
    def __init__(self, velocity):
        self.velocity = cp.asarray(velocity)
        self.position = cp.zeros_like(self.velocity)
        self.move = cp.zeros_like(self.velocity)
        self.dt = cp.zeros(1)

    def choose_step(self):
        self.velocity.max(keepdims=True, out=self.dt)
        cp.divide(0.5, self.dt, out=self.dt)
        return self.dt

    def step(self):
        cp.multiply(self.velocity, self.choose_step(), out=self.move)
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
