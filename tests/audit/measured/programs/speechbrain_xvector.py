import torch
from speechbrain.lobes.models.Xvector import Xvector


def main():
    model = Xvector(in_channels=16, tdnn_channels=[8] * 5, lin_neurons=8).cuda().eval()
    x = torch.randn(2, 40, 16, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(x)
    graph.replay()
    return result
