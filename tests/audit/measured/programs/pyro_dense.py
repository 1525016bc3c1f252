import torch
from pyro.nn import AutoRegressiveNN


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    network = AutoRegressiveNN(4, [16], param_dims=[1, 1]).cuda()
    x = torch.randn(5, 4, device="cuda")
    graph, result = capture(lambda: network(x))
    graph.replay()
    return result
