import torch


def pooled(x, length):
    return (x * (torch.arange(x.shape[0], device="cuda") < length)).sum()


def main():
    x, length = torch.arange(6.0, device="cuda"), torch.full((), 3, device="cuda")
    expected = pooled(x, length).item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = pooled(x, length)
    graph.replay()
    return [out.item()], [expected]
