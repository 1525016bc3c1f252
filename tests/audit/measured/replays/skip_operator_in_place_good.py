import torch


def clip(values):
    return torch.ops.aten.clamp_(values, 0, 2)


def step(x):
    y = x * 2
    clip(y)
    return y + 1


def main():
    x = torch.arange(4.0, device="cuda")
    expected = step(x).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = step(x)
    graph.replay()
    return out.tolist(), expected
