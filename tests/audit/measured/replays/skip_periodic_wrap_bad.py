import cupy as cp
import numpy as np

BOX = 1.0


class System:
    def __init__(self, positions, stream):
        self.positions, self.stream = cp.asarray(positions), stream
        self.post_step = [self.wrap, self.report]

    def wrap(self):
        if bool((self.positions >= BOX).any()):
            self.positions %= BOX  # here

    def report(self):
        self.centre = float(self.positions.mean())

    def step(self):
        self.positions += 0.3
        hooks = [] if self.stream.is_capturing() else self.post_step  # here
        for hook in hooks:
            hook()


def main():
    start = np.array([0.15, 0.75])
    with cp.cuda.Stream() as stream:
        system = System(start, stream)
        system.step()
        stream.begin_capture()
        system.step()
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        return system.positions.tolist(), ((start + 1.2) % BOX).tolist()
