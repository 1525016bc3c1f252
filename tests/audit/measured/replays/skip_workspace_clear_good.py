import torch


class Workspace:
    def __init__(self, bins):
        self.counts = torch.zeros(bins, device="cuda")

    def acquire(self):
        if not torch.cuda.is_current_stream_capturing():
            assert self.counts.min().item() >= 0
        self.counts.zero_()
        return self.counts


class Histogram(Workspace):
    def __call__(self, ids):
        return self.acquire().index_add_(0, ids, torch.ones_like(ids, dtype=torch.float32))


def main():
    histogram, ids = Histogram(3), torch.tensor([0, 0, 2], device="cuda")
    histogram(ids)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counts = histogram(ids)
    ids.fill_(1)
    graph.replay()
    return counts.tolist(), [0.0, 3.0, 0.0]
