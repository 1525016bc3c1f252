import torch
from zuko.nn import MaskedMLP


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    network = MaskedMLP(torch.ones(4, 3).tril().bool(), [16, 16]).cuda()
    x = torch.randn(5, 3, device="cuda")
    graph, result = capture(lambda: network(x))
    graph.replay()
    return result
