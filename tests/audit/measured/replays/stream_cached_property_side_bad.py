import functools

import torch


class Mixer:
    @functools.cached_property
    def side(self):
        return torch.cuda.Stream()

    def __call__(self, x, statistics):
        with torch.cuda.stream(self.side):  # here
            statistics.add_(x)  # here
        return x * 2


def main():
    mixer, x, statistics = Mixer(), torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda")
    mixer(x, statistics)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mixer(x, statistics)
    x.fill_(1.0)
    graph.replay()
    return statistics.tolist(), [1.0] * 4
