import torch
from lightly.loss import NTXentLoss


def main():
    loss = NTXentLoss()
    x = torch.randn(8, 16, device="cuda")
    other = torch.randn_like(x)
    with torch.no_grad():
        for _ in range(2):
            loss(x, other)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = loss(x, other)
    graph.replay()
    return result
