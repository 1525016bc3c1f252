import torch
from spikingjelly.activation_based import functional, layer, neuron
from torch import nn


def main():
    model = nn.Sequential(layer.Linear(8, 4), neuron.LIFNode()).cuda()
    functional.set_step_mode(model, "m")
    x = torch.randn(3, 2, 8, device="cuda")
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
