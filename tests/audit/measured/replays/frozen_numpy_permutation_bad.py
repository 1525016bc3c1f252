import numpy as np
import torch


def main():
    generator, views = np.random.default_rng(0), torch.arange(8.0, device="cuda")
    choice = torch.zeros(1, dtype=torch.long, device="cuda")

    def augment():
        return views.roll(int(generator.permutation(8)[0]))[:1] * 1  # here

    augment()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = augment()
    seen = set()
    for _ in range(32):
        choice.fill_(int(generator.permutation(8)[0]))
        graph.replay()
        seen.add(out.item())
    return [len(seen) > 1], [True]
