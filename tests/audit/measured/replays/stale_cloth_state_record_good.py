from typing import NamedTuple

import torch


class State(NamedTuple):
    position: torch.Tensor
    velocity: torch.Tensor


def integrate(state, dt):
    velocity = state.velocity - dt * (9.8 + 4.0 * state.position)
    return State(state.position + dt * velocity, velocity)


class Cloth:
    def __init__(self, rest):
        self.initial = State(rest, torch.zeros_like(rest))
        self.state = State(*(field.clone() for field in self.initial))

    def substep(self):
        for old, new in zip(self.state, integrate(self.state, 0.05)):
            old.copy_(new)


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
