import geoopt
import torch


def main():
    sphere = geoopt.Sphere()
    x = torch.randn(5, 3, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            sphere.retr(sphere.projx(x), x * 0.1)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = sphere.retr(sphere.projx(x), x * 0.1)
    graph.replay()
    return result
