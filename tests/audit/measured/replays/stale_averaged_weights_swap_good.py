import contextlib

import torch
from torch import nn


@contextlib.contextmanager
def averaged_weights(model, averages):
    backup = [p.data.clone() for p in model.parameters()]
    for p, average in zip(model.parameters(), averages, strict=False):
        p.data.copy_(average)
    yield
    for p, old in zip(model.parameters(), backup, strict=False):
        p.data.copy_(old)


@torch.no_grad()
def main():
    model, x = nn.PReLU(init=0.25).cuda(), torch.full((2,), -4.0, device="cuda")
    averages = [torch.full_like(p, 0.5) for p in model.parameters()]
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
    with averaged_weights(model, averages):
        graph.replay()
        got = y.tolist()
    graph.replay()
    return got + y.tolist(), [-2.0, -2.0, -1.0, -1.0]
