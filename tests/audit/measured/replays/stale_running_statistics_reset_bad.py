import torch
from torch import nn


@torch.no_grad()
def main():
    norm, x = nn.BatchNorm1d(2).cuda().eval(), torch.ones(4, 2, device="cuda")
    norm(x)
    graph, norm.first_mean = torch.cuda.CUDAGraph(), norm.running_mean
    with torch.cuda.graph(graph):
        out = norm(x)  # here
    calibration = torch.full((8, 2), 3.0, device="cuda")
    norm.running_mean = calibration.mean(0)  # here
    graph.replay()
    return out.tolist(), norm(x).tolist()
