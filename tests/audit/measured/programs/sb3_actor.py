import torch
from gymnasium import spaces
from stable_baselines3.td3.policies import TD3Policy


def main():
    policy = TD3Policy(spaces.Box(-1, 1, (6,)), spaces.Box(-1, 1, (2,)), lambda _: 1e-3).to("cuda")
    x = torch.randn(4, 6, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        policy(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = policy(x)
    graph.replay()
    return result
