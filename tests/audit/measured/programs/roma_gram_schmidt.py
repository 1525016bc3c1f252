import roma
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
    x = torch.randn(5, 3, 2, device="cuda")
    graph, result = capture(lambda: roma.special_gramschmidt(x))
    graph.replay()
    return result
