import torch
from monai.inferers import sliding_window_inference
from torch import nn


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    model = nn.Conv2d(1, 2, 3, padding=1).cuda()
    images = torch.rand(2, 1, 32, 32, device="cuda")
    graph, result = capture(lambda: sliding_window_inference(images, (16, 16), 2, model, mode="gaussian"))
    graph.replay()
    return result
