import torch


def refine(x):
    for _ in range(4):
        x = (x + 2 / x) / 2
        if torch.cuda.is_current_stream_capturing() or (x * x - 2).abs().max() < 1e-6:  # here
            break
    return x


def main():
    x = torch.full((4,), 2.0, device="cuda")
    expected = refine(x).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = refine(x)
    graph.replay()
    return out.tolist(), expected
