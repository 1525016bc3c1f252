import torch
from torch import nn


def clip_coefficient(parameters, limit):
    norm = torch.stack([p.grad.norm() for p in parameters]).norm()
    if torch.cuda.is_current_stream_capturing():
        return (limit / norm).clamp(max=1.0)
    return min(1.0, limit / norm.item())


def step(model, x):
    model(x).sub(5).square().sum().backward()
    parameters = list(model.parameters())
    coefficient = clip_coefficient(parameters, 1.0)
    with torch.no_grad():
        for p in parameters:
            p.sub_(p.grad * (0.1 * coefficient))
            p.grad.zero_()


def main():
    fast, plain = nn.LayerNorm(3).cuda(), nn.LayerNorm(3).cuda()
    x = torch.tensor([1.0, 2.0, 4.0], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(fast, x)
    for _ in range(2):
        graph.replay()
        step(plain, x)
    return fast.bias.tolist(), plain.bias.tolist()
