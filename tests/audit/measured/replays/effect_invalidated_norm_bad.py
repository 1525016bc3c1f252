import torch


class Weights:
    def __init__(self):
        self.values, self._norm = torch.ones(4, device="cuda"), None

    @property
    def norm(self):
        if self._norm is None:  # here
            self._norm = self.values.norm().item()
        return self._norm

    def invalidate(self):
        self._norm = None  # here

    def double(self):
        self.values.mul_(2)
        self.invalidate()


def main():
    weights, graph, got = Weights(), torch.cuda.CUDAGraph(), []
    Weights().double()
    with torch.cuda.graph(graph):
        weights.double()
    for _ in range(3):
        graph.replay()
        got.append(weights.norm)
    return got, [4.0, 8.0, 16.0]
