import torch
from torch import nn


class FakeQuantise(nn.Module):
    def __init__(self, levels=7):
        super().__init__()
        self.levels = levels
        self.register_buffer("bound", torch.ones(()))

    def observe(self, x):
        self.bound.copy_(torch.maximum(self.bound, x.abs().max()))

    def forward(self, x):
        if self.training:
            self.observe(x.detach())
        step = self.bound / self.levels
        return (x / step).round().clamp(-self.levels, self.levels) * step


def build():
    return nn.Sequential(nn.ReLU(), FakeQuantise()).cuda()


def main():
    net, reference = build(), build()
    x = torch.zeros(3, device="cuda")
    net(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = net(x)
    got, expected = [], []
    for values in ([0.2, 0.9, -1.0], [3.0, 1.0, 0.4], [5.0, 2.0, 0.1]):
        x.copy_(torch.tensor(values))
        graph.replay()
        got += y.tolist()
        expected += reference(x).tolist()
    return got, expected
