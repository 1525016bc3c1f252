import roma
import torch


def main():
    x = torch.randn(5, 3, 3, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            roma.special_procrustes(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = roma.special_procrustes(x)
    graph.replay()
    return result
