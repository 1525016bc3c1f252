import torch
from torch import nn
from ultralytics.nn.modules import SPPF, C2f, Conv


def main():
    model = nn.Sequential(Conv(3, 16, 3, 2), C2f(16, 16, 2, True), SPPF(16, 16)).cuda().eval()
    images = torch.rand(2, 3, 32, 32, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(images)
    graph.replay()
    return result
