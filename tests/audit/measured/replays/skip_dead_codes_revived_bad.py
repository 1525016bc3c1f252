import torch
from torch import nn


class Codebook(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.tensor([0.0, 1.0, 50.0]))
        self.register_buffer("usage", torch.ones(3))
        self.graph_mode = False

    def revive(self, x):
        dead = self.usage < 0.3
        if self.graph_mode or not dead.any():  # here
            return
        self.codes[dead] = x.mean()  # here

    def forward(self, x):
        nearest = (x[:, None] - self.codes).abs().argmin(1)
        self.usage.mul_(0.5).index_add_(0, nearest, torch.full_like(x, 0.5))
        self.revive(x)
        return self.codes[nearest]


def main():
    fast, plain = Codebook().cuda(), Codebook().cuda()
    x = torch.tensor([0.1, 0.9, 4.0], device="cuda")
    fast.graph_mode = True  # here
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fast(x)
    for _ in range(3):
        graph.replay()
        plain(x)
    return fast.codes.tolist(), plain.codes.tolist()
