import collections
import contextlib

import torch


class Stats:
    def __init__(self):
        self.calls = collections.Counter()

    @contextlib.contextmanager
    def section(self, name):
        yield
        self.calls[name] += 1


def evaluate(batches, stats):
    static, total = torch.zeros(2, device="cuda"), torch.zeros((), device="cuda")
    graph = torch.cuda.CUDAGraph()
    with stats.section("capture"), torch.cuda.graph(graph):
        total += static.square().mean()
    for batch in batches:
        static.copy_(batch)
        with stats.section("eval"):
            graph.replay()
    return total.item() / stats.calls["eval"]


def main():
    return evaluate([torch.full((2,), value) for value in (1.0, 3.0)], Stats()), 5.0
