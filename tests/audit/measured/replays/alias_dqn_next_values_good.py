from typing import NamedTuple

import torch
from torch import nn


class Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    observation: torch.Tensor
    values: torch.Tensor


@torch.no_grad()
def capture(network, batch, width):
    observation = torch.zeros(batch, width, device="cuda")
    network(observation)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values = network(observation)
    return Captured(graph, observation, values)


def q_values(captured, observation):
    captured.observation.copy_(observation)
    captured.graph.replay()
    return captured.values


def priorities(captured, before, action, reward, after, gamma=0.9):
    taken = q_values(captured, before).gather(1, action)
    best_next = q_values(captured, after).amax(dim=1, keepdim=True)
    return (reward + gamma * best_next - taken).abs()


def main():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2)).cuda()
    before, after = torch.randn(2, 4, 3, device="cuda")
    action = torch.tensor([[0], [1], [1], [0]], device="cuda")
    reward = torch.ones(4, 1, device="cuda")
    got = priorities(capture(network, 4, 3), before, action, reward, after)
    expected = (reward + 0.9 * network(after).amax(1, keepdim=True) - network(before).gather(1, action)).abs()
    return got.tolist(), expected.tolist()
