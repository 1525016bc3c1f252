import torch
from ncps.torch import CfC


def main():
    model = CfC(6, 12).cuda()
    x = torch.randn(2, 5, 6, device="cuda")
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
