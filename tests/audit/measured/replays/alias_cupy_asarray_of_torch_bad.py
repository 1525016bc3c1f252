import cupy as cp
import torch


def main():
    x = torch.zeros(4, device="cuda")
    x + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = x + 1
    frames = []
    for value in (1.0, 2.0):
        x.fill_(value)
        graph.replay()
        torch.cuda.synchronize()
        frames += [cp.asarray(out)]  # here
    return cp.stack(frames)[:, 0].tolist(), [2.0, 3.0]
