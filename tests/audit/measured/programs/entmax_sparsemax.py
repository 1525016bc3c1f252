import torch
from entmax import sparsemax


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
    graph, result = capture(lambda: sparsemax(x, dim=-1))
    graph.replay()
    return result
