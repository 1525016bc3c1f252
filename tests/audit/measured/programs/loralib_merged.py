import loralib
import torch


def main():
    layer = loralib.MergedLinear(8, 24, r=2, enable_lora=[True, False, True]).cuda()
    x = torch.randn(4, 8, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            layer(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = layer(x)
    graph.replay()
    return result
