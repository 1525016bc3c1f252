import torch
from torch import nn


@torch.no_grad()
def round_weights(model):
    for parameter in model.parameters():
        model.retired.append(parameter.data)
        parameter.data.round_()


@torch.no_grad()
def main():
    model, x = nn.Linear(4, 1).cuda(), torch.ones(1, 4, device="cuda")
    model.retired = []
    model.weight.fill_(0.7)
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x)
    round_weights(model)
    graph.replay()
    return out.tolist(), model(x).tolist()
