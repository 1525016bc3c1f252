import torch


def peak(x):
    if torch.cuda.is_current_stream_capturing():  # here
        raise RuntimeError("cannot read under capture")
    return x.abs().max().item()


def normalise(x):
    try:
        x = x / peak(x)  # here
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
