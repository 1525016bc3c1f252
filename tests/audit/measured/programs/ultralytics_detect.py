import torch
from ultralytics.nn.modules import Detect


def main():
    head = Detect(nc=4, ch=(16, 32)).cuda().eval()
    head.stride = torch.tensor([8.0, 16.0], device="cuda")
    maps = [torch.rand(1, 16, 8, 8, device="cuda"), torch.rand(1, 32, 4, 4, device="cuda")]
    with torch.no_grad():
        for _ in range(2):
            head(list(maps))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = head(list(maps))
    graph.replay()
    return result
