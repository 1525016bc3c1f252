import torch
from torch import nn


class RunningAverage(nn.Module):
    def __init__(self, source):
        super().__init__()
        self.register_buffer("mean", torch.zeros_like(source))
        self.register_buffer("count", torch.zeros((), dtype=torch.long, device=source.device))

    def forward(self, source):
        self.count += 1
        self.mean += (source - self.mean) / self.count


def main():
    weights = torch.zeros(3, device="cuda")
    average = RunningAverage(weights)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        weights.add_(1.0)
        average(weights)
    for _ in range(4):
        graph.replay()
    return average.mean.tolist(), [2.5] * 3
