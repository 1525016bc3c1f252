import torch
from piqa import SSIM


@torch.no_grad()
def capture(function):
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def main():
    ssim = SSIM().cuda()
    images = torch.rand(2, 3, 32, 32, device="cuda")
    other = torch.rand_like(images)
    graph, result = capture(lambda: ssim(images, other))
    graph.replay()
    return result
