import torch


def peak(x):
    return x.abs().max()


def normalise(x):
    try:
        x = x / peak(x)
    except RuntimeError:
        print("not normalised")
    return x + 1


def main():
    x = torch.arange(4.0, device="cuda")
    expected = normalise(x).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = normalise(x)
    graph.replay()
    return out.tolist(), expected
