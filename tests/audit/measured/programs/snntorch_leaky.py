import snntorch
import torch
from torch import nn


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    layer, neuron = nn.Linear(8, 4).cuda(), snntorch.Leaky(beta=0.9).cuda()
    x = torch.randn(2, 8, device="cuda")
    membrane = torch.zeros(2, 4, device="cuda")
    graph, result = capture(lambda: neuron(layer(x), membrane))
    graph.replay()
    return result
