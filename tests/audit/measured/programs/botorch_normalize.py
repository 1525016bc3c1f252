import torch
from botorch.models.transforms import Normalize


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    transform = Normalize(d=3, bounds=torch.tensor([[0.0] * 3, [2.0] * 3])).cuda().eval()
    x = torch.randn(5, 3, device="cuda")
    graph, result = capture(lambda: transform(x))
    graph.replay()
    return result
