import torch
from spandrel.architectures.Compact import Compact


def main():
    model = Compact(num_feat=8, num_conv=2, upscale=2).cuda().eval()
    images = torch.rand(2, 3, 16, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(images)
    graph.replay()
    return result
