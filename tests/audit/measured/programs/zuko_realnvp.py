import torch
import zuko


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    flow = zuko.flows.RealNVP(features=4, transforms=2, hidden_features=(16,)).cuda()
    x = torch.randn(5, 4, device="cuda")
    graph, result = capture(lambda: flow().transform(x))
    graph.replay()
    return result
