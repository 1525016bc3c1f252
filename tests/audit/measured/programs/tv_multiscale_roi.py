import torch
from torchvision.ops import MultiScaleRoIAlign


def main():
    pool = MultiScaleRoIAlign(["fine", "coarse"], 3, 2)
    maps = {"fine": torch.rand(1, 4, 32, 32, device="cuda"), "coarse": torch.rand(1, 4, 16, 16, device="cuda")}
    boxes = torch.tensor([[0.0, 0, 20, 20], [4, 4, 120, 120]], device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        pool(maps, [boxes], [(128, 128)])
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = pool(maps, [boxes], [(128, 128)])
    graph.replay()
    return result
