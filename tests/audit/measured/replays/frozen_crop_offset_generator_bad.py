from dataclasses import dataclass

import numpy as np
import torch


@dataclass
class RandomCrop:
    width: int
    rng: np.random.Generator

    def offset(self, size):
        return int(self.rng.integers(0, size - self.width))  # here

    def __call__(self, signal):
        start = self.offset(signal.shape[0])
        return signal[start : start + self.width].clone()  # here


def main():
    signal = torch.arange(1000.0, device="cuda")
    crop = RandomCrop(2, np.random.default_rng(3))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        patch = crop(signal)
    got = []
    for _ in range(4):
        graph.replay()  # here
        got.append(patch[0].item())
    twin = np.random.default_rng(3)
    return got, [float(twin.integers(0, 998)) for _ in range(4)]
