import functools

import torch


def main():
    index = torch.zeros(4, device="cuda")
    index + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        features = index + 1

    @functools.lru_cache(maxsize=8)
    def features_of(item):
        index.fill_(item)
        graph.replay()
        return features  # here

    return [features_of(item).sum().item() for item in (1, 2, 1)], [8.0, 12.0, 8.0]
