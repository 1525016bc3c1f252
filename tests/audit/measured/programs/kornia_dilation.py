import torch
from kornia import morphology


def main():
    images = torch.rand(2, 3, 32, 32, device="cuda")
    kernel = torch.ones(3, 3, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        morphology.dilation(images, kernel)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = morphology.dilation(images, kernel)
    graph.replay()
    return result
