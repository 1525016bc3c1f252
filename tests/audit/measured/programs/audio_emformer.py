import torch
from torchaudio.models import Emformer


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = Emformer(16, 2, 32, 2, 4, right_context_length=1).cuda().eval()
    x = torch.randn(2, 9, 16, device="cuda")
    lengths = torch.full((2,), 8, device="cuda")
    graph, result = capture(lambda: model(x, lengths))
    graph.replay()
    return result
