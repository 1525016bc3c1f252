import torch
from torch import nn


def graphed(model, x):
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x)  # here
    return graph, out


def main():
    model, x = nn.Sequential(nn.ReLU(), nn.Dropout(0.5)), torch.ones(64, device="cuda")
    graph, out = graphed(model, x)
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 1.0  # here
    graph.replay()
    return out.tolist(), model(x).tolist()
