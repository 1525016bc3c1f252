import torch
from positional_encodings.torch_encodings import PositionalEncoding2D, Summer


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    encode = Summer(PositionalEncoding2D(8)).cuda()
    x = torch.randn(2, 6, 6, 8, device="cuda")
    graph, result = capture(lambda: encode(x))
    graph.replay()
    return result
