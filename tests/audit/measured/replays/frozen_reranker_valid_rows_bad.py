import bisect

import torch


class Reranker:
    SIZES = (4, 8)

    def __init__(self, width):
        self.weight = torch.linspace(0.5, 1.5, width, device="cuda")
        self.candidates = torch.zeros(max(self.SIZES), width, device="cuda")
        self.graphs = {}

    def _probabilities(self, size, count):
        scores = (self.candidates[:size] * self.weight).sum(-1)
        padding = torch.arange(size, device="cuda") >= count  # here
        return scores.masked_fill(padding, float("-inf")).softmax(0)

    def rank(self, features):
        count = features.shape[0]  # here
        size = self.SIZES[bisect.bisect_left(self.SIZES, count)]
        self.candidates[:count] = features
        if size not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                out = self._probabilities(size, count)  # here
            self.graphs[size] = (graph, out)
        graph, out = self.graphs[size]
        graph.replay()
        return out[:count].cpu()


def main():
    torch.manual_seed(0)
    reranker = Reranker(3)
    got, expected = [], []
    for count in (3, 7, 4, 5):
        features = torch.randn(count, 3, device="cuda")
        got += reranker.rank(features).tolist()
        expected += (features * reranker.weight).sum(-1).softmax(0).tolist()
    return got, expected
