import torch
from torch import distributions


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    x = torch.randn(5, 3, device="cuda")
    base = distributions.Normal(x, x.exp(), validate_args=False)
    squashed = distributions.TransformedDistribution(base, [distributions.TanhTransform()])
    graph, result = capture(lambda: squashed.log_prob(squashed.rsample()))
    graph.replay()
    return result
