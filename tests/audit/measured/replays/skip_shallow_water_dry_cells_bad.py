import cupy as cp
import numpy as np


class Channel:
    def __init__(self, depth):
        self.depth = cp.asarray(depth)
        self.loss = cp.full(len(depth), 0.3)

    def check_finite(self):
        if not cp.cuda.get_current_stream().is_capturing() and not bool(cp.isfinite(self.depth).all()):
            raise FloatingPointError("the depth diverged")

    def wet_dry(self):
        if cp.cuda.get_current_stream().is_capturing():  # here
            return  # here
        dry = self.depth < 0
        if dry.any():
            self.depth[dry] = 0.0  # here

    def step(self):
        self.depth -= self.loss
        self.wet_dry()
        self.check_finite()


def main():
    start = np.array([1.0, 0.5, 2.0])
    with cp.cuda.Stream() as stream:
        channel = Channel(start)
        channel.step()
        stream.begin_capture()
        channel.step()
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch(stream)
        return channel.depth.get().tolist(), np.maximum(start - 1.2, 0).tolist()
