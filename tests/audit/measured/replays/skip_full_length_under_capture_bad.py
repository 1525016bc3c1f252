import torch


def pooled(x, length):
    count = x.shape[0] if torch.cuda.is_current_stream_capturing() else int(length)  # here
    return x[:count].sum()  # here


def main():
    x, length = torch.arange(6.0, device="cuda"), torch.full((), 3, device="cuda")
    expected = pooled(x, length).item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = pooled(x, length)
    graph.replay()
    return [out.item()], [expected]
