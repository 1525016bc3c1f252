import torch


def mix(values, extra=None):
    return values * 2 if extra is None else values * 2 + extra


def main():
    x, extra = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
    mix(x, extra)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = mix(x, extra)
    extra.fill_(3.0)
    graph.replay()
    return out.tolist(), [5.0, 5.0]
