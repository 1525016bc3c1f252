from typing import NamedTuple

import torch


class Inputs(NamedTuple):
    position: torch.Tensor
    velocity: torch.Tensor


def energy(inputs):
    return (inputs.position + inputs.velocity.square()).sum()


def main():
    inputs = first = Inputs(torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda"))
    energy(first)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = energy(inputs)
    got = []
    for speed in (1.0, 2.0):
        inputs.velocity.copy_(torch.full((4,), speed, device="cuda"))
        graph.replay()
        got.append(total.item())
    return got, [4.0, 16.0]
