import itertools

import torch


def states(graph, state, count):
    for _ in range(count):
        graph.replay()
        yield state[:2].clone()


def main():
    x = torch.zeros(4, device="cuda")
    x + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        state = x.add_(1) * 1
    return [(b - a).sum().item() for a, b in itertools.pairwise(states(graph, state, 3))], [2.0, 2.0]
