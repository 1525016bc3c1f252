import contextlib

import torch


class Adapter:
    def __init__(self):
        self.scale = 1.0

    @contextlib.contextmanager
    def disabled(self):
        self.scale = 0.0  # here
        try:
            yield
        finally:
            self.scale = 1.0

    def __call__(self, x):
        return x + x.square() * self.scale  # here


def main():
    adapter, x = Adapter(), torch.full((2,), 2.0, device="cuda")
    adapter(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = adapter(x)
    with adapter.disabled():
        graph.replay()
        reference = out.tolist()
    graph.replay()
    return [reference, out.tolist()], [[2.0, 2.0], [6.0, 6.0]]
