import torch
from torch import nn

global_step = 0


def decay_at(step):
    return min(0.99, (1 + step) / (10 + step))


@torch.no_grad()
def update_average(average, generator):
    global global_step
    global_step += 1  # here
    decay = decay_at(global_step)  # here
    for kept, live in zip(average.parameters(), generator.parameters()):
        kept.mul_(decay).add_(live * (1 - decay))  # here


def constant_layer(value):
    layer = nn.Linear(2, 1, device="cuda").requires_grad_(False)
    for parameter in layer.parameters():
        parameter.fill_(value)
    return layer


def main():
    generator, average = constant_layer(1.0), constant_layer(0.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update_average(average, generator)
    got, expected, shadow = [], [], 0.0
    for step in range(1, 5):
        generator.bias.fill_(float(step))
        graph.replay()
        got.append(average.bias.item())
        shadow = decay_at(step) * shadow + (1 - decay_at(step)) * step
        expected.append(shadow)
    return got, expected
