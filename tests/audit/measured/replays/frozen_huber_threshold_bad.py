import torch
from torch import nn


def record(criterion, prediction, target):
    criterion(prediction, target)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = criterion(prediction, target)  # here
    return graph, loss


def main():
    criterion = nn.HuberLoss(delta=1.0)
    prediction, target = torch.full((4,), 5.0, device="cuda"), torch.zeros(4, device="cuda")
    graph, loss = record(criterion, prediction, target)
    criterion.delta = 2.0  # here
    graph.replay()
    return [loss.item()], [criterion(prediction, target).item()]
