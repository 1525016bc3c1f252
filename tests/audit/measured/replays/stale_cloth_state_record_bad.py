from typing import NamedTuple

import torch


class State(NamedTuple):
    position: torch.Tensor
    velocity: torch.Tensor


def integrate(state, dt):
    velocity = state.velocity - dt * (9.8 + 4.0 * state.position)  # here
    return State(state.position + dt * velocity, velocity)


class Cloth:
    def __init__(self, rest):
        self.initial = State(rest, torch.zeros_like(rest))
        self.state = self.initial

    def substep(self):
        self.state = integrate(self.state, 0.05)  # here


def main():
    rest = torch.tensor([0.0, 0.5, 1.0], device="cuda")
    reference, cloth = Cloth(rest), Cloth(rest)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cloth.substep()
    for _ in range(4):
        graph.replay()
        reference.substep()
    return cloth.state.position.tolist(), reference.state.position.tolist()
