import copy
import types

import torch


def main():
    weights = torch.zeros(4, device="cuda")
    weights + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        weights.add_(1)
        state = types.SimpleNamespace(prediction=weights * 2)
    checkpoints = {}
    for epoch in range(3):
        graph.replay()
        checkpoints[epoch] = copy.deepcopy(state)
    return [each.prediction[0].item() for each in checkpoints.values()], [2.0, 4.0, 6.0]
