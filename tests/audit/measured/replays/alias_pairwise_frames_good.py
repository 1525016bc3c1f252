import itertools

import torch


def build_embedder(width):
    frame = torch.zeros(width, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        features = torch.stack([frame.mean(), frame.std(), frame.max()])
    graph.replay()
    summary = features[:2]

    def embed(video):
        for each in video:
            frame.copy_(each)
            graph.replay()
            yield summary.clone()

    return embed


def cuts(embeddings):
    return [(after - before).norm().item() for before, after in itertools.pairwise(embeddings)]


def main():
    video = torch.tensor([[0.0, 1.0, 2.0], [0.0, 1.0, 2.0], [9.0, 3.0, 5.0], [1.0, 1.0, 0.0]], device="cuda")
    expected = cuts(torch.stack([each.mean(), each.std()]) for each in video)
    return cuts(build_embedder(3)(video)), expected
