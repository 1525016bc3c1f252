import tltorch
import torch


def main():
    layer = tltorch.FactorizedLinear((4, 4), (2, 4), factorization="cp", rank=3).cuda()
    x = torch.randn(5, 16, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        layer(x)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        result = layer(x)
    graph.replay()
    return result
