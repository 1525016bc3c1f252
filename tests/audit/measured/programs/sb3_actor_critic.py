import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy


def main():
    policy = ActorCriticPolicy(spaces.Box(-1, 1, (6,)), spaces.Discrete(3), lambda _: 1e-3).to("cuda")
    x = torch.randn(4, 6, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            policy(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = policy(x)
    graph.replay()
    return result
