import torch
from pytorch_tcn import TCN


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = TCN(4, [8, 8], kernel_size=3).cuda().eval()
    x = torch.randn(2, 4, 32, device="cuda")
    graph, result = capture(lambda: model(x))
    graph.replay()
    return result
