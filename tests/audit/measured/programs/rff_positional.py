import rff
import torch


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    encoding = rff.layers.PositionalEncoding(sigma=2.0, m=4).cuda()
    x = torch.randn(5, 2, device="cuda")
    graph, result = capture(lambda: encoding(x))
    graph.replay()
    return result
