import numpy as np
import torch
from torch import nn


class Forecaster(nn.Module):
    def __init__(self, horizon):
        super().__init__()
        self.horizon = horizon
        self.cell = nn.Linear(1, 1)

    def forward(self, truth, coins):
        value, outputs = truth[0], []
        for t in range(self.horizon):
            value = torch.tanh(self.cell(value))
            outputs.append(value)
            if coins.random() < 0.5:  # here
                value = truth[t + 1]
        return torch.cat(outputs)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    model = Forecaster(6).cuda()
    truth = torch.linspace(-3, 3, 7, device="cuda").unsqueeze(1)
    coins = np.random.RandomState(1)
    model.cell(truth[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forecast = model(truth, coins)
    seen = set()
    for _ in range(8):
        graph.replay()
        seen.add(tuple(forecast.tolist()))
    return [len(seen) > 1], [True]
