import torch
from torch import nn


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("angles", torch.arange(4.0), persistent=False)

    def rescale(self, factor):
        self.factor = factor
        angles = torch.arange(4.0, device=self.angles.device) / factor
        self.register_buffer("angles", angles, persistent=False)  # here

    def forward(self, x):
        return x * self.angles  # here


def main():
    rotary, x = Rotary().cuda(), torch.ones(4, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = rotary(x)
    graph.replay()
    got = out.tolist()
    rotary.rescale(2.0)
    graph.replay()  # here
    return got + out.tolist(), [0.0, 1.0, 2.0, 3.0, 0.0, 0.5, 1.0, 1.5]
