import torch


def main():
    x = torch.ones(4, device="cuda")
    got, expected, graph = [], [], None
    for value in (2.0, 4.0, 8.0):
        x.fill_(value)
        peak = x.max().item()  # here
        if graph is None:
            x / x.max()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                out = x / peak  # here
        graph.replay()
        got.append(out.tolist())
        expected.append([1.0] * 4)
    return got, expected
