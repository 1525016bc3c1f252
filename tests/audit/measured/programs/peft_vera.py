import torch
from peft import VeraConfig, get_peft_model
from torch import nn


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = (
        get_peft_model(
            nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)), VeraConfig(r=2, target_modules=["0", "2"])
        )
        .cuda()
        .eval()
    )
    x = torch.randn(4, 8, device="cuda")
    graph, result = capture(lambda: model(x))
    graph.replay()
    return result
