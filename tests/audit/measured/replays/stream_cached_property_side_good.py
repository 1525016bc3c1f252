import functools

import torch


class Mixer:
    @functools.cached_property
    def side(self):
        return torch.cuda.Stream()

    def __call__(self, x, statistics):
        self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            statistics.add_(x)
        torch.cuda.current_stream().wait_stream(self.side)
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
