import torch
from torch_geometric.nn import PNAConv


def main():
    layer = PNAConv(8, 8, ["mean", "max", "std"], ["identity", "amplification"], torch.tensor([1, 4, 3])).cuda()
    x = torch.randn(10, 8, device="cuda")
    edges = torch.randint(10, (2, 30), device="cuda")
    with torch.no_grad():
        for _ in range(2):
            layer(x, edges)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = layer(x, edges)
    graph.replay()
    return result
