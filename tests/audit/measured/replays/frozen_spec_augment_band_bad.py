import random

import torch
from torch import nn


class FrequencyMask(nn.Module):
    def __init__(self, bins, width, seed):
        super().__init__()
        self.bins, self.width = bins, width
        self.rng = random.Random(seed)

    def forward(self, spectrogram):
        low = self.rng.randrange(self.bins - self.width)  # here
        masked = spectrogram.clone()
        masked[low : low + self.width].zero_()  # here
        return masked


class Frontend(nn.Module):
    def __init__(self):
        super().__init__()
        self.mask = FrequencyMask(bins=16, width=3, seed=4)

    def forward(self, power):
        return self.mask(power.log1p()).sum(dim=1)


def main():
    frontend = Frontend().cuda()
    power = torch.ones(16, 5, device="cuda")
    frontend(power)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        energy = frontend(power)
    bands = set()
    for _ in range(12):
        graph.replay()
        bands.add(int(energy.argmin()))
    return [len(bands) > 1], [True]
