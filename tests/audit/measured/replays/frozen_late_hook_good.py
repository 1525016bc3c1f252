import torch
from torch import nn


def main():
    layer, x = nn.ReLU(), torch.ones(4, device="cuda")
    model = nn.Sequential(layer)
    layer.register_forward_hook(lambda module, inputs, output: output * 3)
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x)
    graph.replay()
    return out.tolist(), model(x).tolist()
