import torch


class Pooling:
    def __init__(self):
        self.kind = "amax"

    def __call__(self, x):
        return getattr(x, self.kind)(0)  # here


def main():
    pooling, x = Pooling(), torch.arange(4.0, device="cuda")
    pooling(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = pooling(x)
    pooling.kind = "mean"  # here
    graph.replay()
    return [out.item()], [pooling(x).item()]
