import torch
from entmax import entmax_bisect


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    x = torch.randn(4, 16, device="cuda")
    graph, result = capture(lambda: entmax_bisect(x, alpha=1.3, n_iter=10))
    graph.replay()
    return result
