import torch
from torchvision.ops import DeformConv2d


def main():
    layer = DeformConv2d(3, 4, 3, padding=1).cuda()
    images = torch.rand(2, 3, 8, 8, device="cuda")
    offsets = torch.zeros(2, 18, 8, 8, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        layer(images, offsets)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = layer(images, offsets)
    graph.replay()
    return result
