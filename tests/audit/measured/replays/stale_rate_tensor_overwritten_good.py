import math

import torch
from torch import nn


def set_rate(optimizer, step, total):
    rate = 0.05 * (1 + math.cos(math.pi * step / total))
    for group in optimizer.param_groups:
        group["lr"].fill_(rate)


def train(graphed):
    torch.manual_seed(0)
    model = nn.LayerNorm(3).cuda()
    rate = torch.tensor(0.1, device="cuda")
    optimizer = torch.optim.Adam(model.parameters(), lr=rate, capturable=True)
    x = torch.tensor([[1.0, 2.0, 4.0]], device="cuda")

    def step():
        optimizer.zero_grad(set_to_none=False)
        (model(x) - 2).square().sum().backward()
        optimizer.step()

    step()
    if graphed:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        step = graph.replay
    for index in range(4):
        set_rate(optimizer, index, 4)
        step()
    return model.bias.tolist()


def main():
    return train(True), train(False)
