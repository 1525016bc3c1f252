import torch
from ncps.torch import LTC
from ncps.wirings import AutoNCP


def main():
    model = LTC(6, AutoNCP(12, 2)).cuda()
    x = torch.randn(2, 3, 6, device="cuda")
    state = torch.zeros(2, 12, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(x, state)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(x, state)
    graph.replay()
    return result
