import torch


def main():
    series = torch.arange(12.0, device="cuda")
    window = series[0:4]
    window.mean()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mean = window.mean()  # here
    got = []
    for start in (4, 8):
        window = series[start : start + 4]  # here
        graph.replay()
        got.append(mean.item())
    return got, [5.5, 9.5]
