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
        cp.maximum(self.depth, 0.0, out=self.depth)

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
