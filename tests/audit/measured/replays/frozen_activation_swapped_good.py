import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.activation = self.soft

    def soft(self, x):
        return x.sigmoid()

    def hard(self, x):
        return (x > 0).float()

    def forward(self, x):
        return self.activation(x).sum()


def capture(block, x):
    block(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = block(x)
    return graph, out


def main():
    block, x = Block(), torch.linspace(-1, 2, 8, device="cuda")
    graph, out = capture(block, x)
    got, expected = [], []
    for epoch in range(3):
        if epoch == 1:
            block.activation = block.hard
            graph, out = capture(block, x)
        graph.replay()
        got.append(out.item())
        expected.append(block(x).item())
    return got, expected
