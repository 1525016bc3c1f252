from dataclasses import dataclass

import numpy as np
import torch


@dataclass
class RandomCrop:
    width: int
    rng: np.random.Generator

    def offset(self, size):
        return int(self.rng.integers(0, size - self.width))

    def __call__(self, signal, start):
        return signal.index_select(0, torch.arange(self.width, device=signal.device) + start)


def main():
    signal = torch.arange(1000.0, device="cuda")
    crop = RandomCrop(2, np.random.default_rng(3))
    start = torch.zeros((), dtype=torch.long, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        patch = crop(signal, start)
    got = []
    for _ in range(4):
        start.fill_(crop.offset(signal.shape[0]))
        graph.replay()
        got.append(patch[0].item())
    twin = np.random.default_rng(3)
    return got, [float(twin.integers(0, 998)) for _ in range(4)]
