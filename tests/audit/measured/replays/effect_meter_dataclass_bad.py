import dataclasses

import torch


@dataclasses.dataclass
class Meter:
    total: torch.Tensor
    count: int = 0

    def add(self, values):
        self.total.add_(values.sum())
        self.count += values.numel()  # here

    def mean(self):
        return self.total.item() / self.count  # here


def main():
    values = torch.full((4,), 2.0, device="cuda")
    values.sum()
    meter, graph = Meter(torch.zeros((), device="cuda")), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        meter.add(values)
    for _ in range(3):
        graph.replay()
    return [meter.mean()], [2.0]
