import torch


def losses(weights):
    terms = {"fit": (weights - 1).square().mean()}
    terms["sparsity"] = weights.clamp(min=0).sum()
    return sum(terms.values())


def main():
    weights = torch.linspace(-1, 2, 4, device="cuda")
    expected = losses(weights).item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = losses(weights)
    graph.replay()
    return [total.item()], [expected]
