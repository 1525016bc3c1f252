import torch
from torch import nn


def record(model, x):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(x).sum().backward()
    torch.cuda.current_stream().wait_stream(side)
    model.zero_grad(set_to_none=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x).sum().backward()  # here
    return graph


def main():
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)).cuda(), torch.ones(1, 2, device="cuda")
    for parameter in model[0].parameters():
        parameter.requires_grad = False
    graph = record(model, x)
    graph.replay()
    for parameter in model[0].parameters():
        parameter.requires_grad = True  # here
    graph.replay()
    return [model[0].bias.grad is not None], [True]
