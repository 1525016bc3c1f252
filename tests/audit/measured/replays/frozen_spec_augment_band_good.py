import random

import torch
from torch import nn


class FrequencyMask(nn.Module):
    def __init__(self, bins, width, seed):
        super().__init__()
        self.bins, self.width = bins, width
        self.rng = random.Random(seed)
        self.register_buffer("keep", torch.ones(bins, 1))

    def resample(self):
        low = self.rng.randrange(self.bins - self.width)
        self.keep.fill_(1.0)
        self.keep[low : low + self.width] = 0.0

    def forward(self, spectrogram):
        return spectrogram * self.keep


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
        frontend.mask.resample()
        graph.replay()
        bands.add(int(energy.argmin()))
    return [len(bands) > 1], [True]
