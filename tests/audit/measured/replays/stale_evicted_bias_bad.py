import types

import torch


class BiasCache:
    def __init__(self):
        self.latest = {}

    def get(self, size):
        if size not in self.latest:
            self.latest.clear()  # here
            self.latest[size] = torch.full((size,), float(size), device="cuda")
        return self.latest[size]


def main():
    biases, x = BiasCache(), torch.ones(4, device="cuda")
    runners = {}
    for size in (2, 4):
        biases.get(size)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = x[:size] + biases.get(size)  # here
        runners[size] = types.SimpleNamespace(graph=graph, out=out)
    got = []
    for size in (2, 4):
        runners[size].graph.replay()  # here
        got += runners[size].out.tolist()
    return got, [3.0, 3.0, 5.0, 5.0, 5.0, 5.0]
