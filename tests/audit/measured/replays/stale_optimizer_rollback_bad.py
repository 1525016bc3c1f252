import copy

import torch
from torch import nn


def record(optimizer):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        optimizer.step()  # here
    return graph


def main():
    weight = nn.Parameter(torch.zeros(2, device="cuda"))
    weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.SGD([weight], lr=1.0, momentum=0.5)
    optimizer.step()
    saved_weight, saved_state = weight.detach().clone(), copy.deepcopy(optimizer.state_dict())
    graph = record(optimizer)
    for _ in range(2):
        graph.replay()
    with torch.no_grad():
        weight.copy_(saved_weight)
    optimizer.load_state_dict(saved_state)  # here
    graph.replay()  # here
    return weight.tolist(), [-2.5, -2.5]
