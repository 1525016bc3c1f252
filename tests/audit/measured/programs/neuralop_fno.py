import torch
from neuralop.models import FNO


def main():
    model = FNO(n_modes=(4, 4), hidden_channels=8, in_channels=3, out_channels=1).cuda().eval()
    images = torch.rand(2, 3, 16, 16, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(images)
    graph.replay()
    return result
