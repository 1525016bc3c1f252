import cupy as cp
import torch


def main():
    x = torch.zeros(4, device="cuda")
    view = cp.asarray(x)
    view *= 1
    side = cp.cuda.Stream(non_blocking=True)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.add_(1)
        side = cp.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream)
        with side:
            view *= 2
    graph.replay()
    graph.replay()
    return x.tolist(), [6.0] * 4
