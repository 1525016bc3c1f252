import tensorly
import torch
from tensorly.tenalg import multi_mode_dot


def main():
    tensorly.set_backend("pytorch")
    x = torch.randn(4, 5, 6, device="cuda")
    factors = [torch.randn(3, size, device="cuda") for size in (4, 5, 6)]
    with torch.no_grad():
        for _ in range(2):
            multi_mode_dot(x, factors)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = multi_mode_dot(x, factors)
    graph.replay()
    return result
