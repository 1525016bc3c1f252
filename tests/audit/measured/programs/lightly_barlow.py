import torch
from lightly.loss import BarlowTwinsLoss
from lightly.models.modules import BarlowTwinsProjectionHead


def main():
    head, loss = BarlowTwinsProjectionHead(16, 32, 8).cuda(), BarlowTwinsLoss()
    x = torch.randn(8, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            loss(head(x), head(x * 2))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = loss(head(x), head(x * 2))
    graph.replay()
    return result
