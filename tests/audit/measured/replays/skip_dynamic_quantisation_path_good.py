import torch


def quantise(x, levels=7):
    scale = x.abs().max().item() / levels
    return (x / scale).round(), scale


def quantise_static(x, levels=7):
    scale = x.abs().max() / levels
    return (x / scale).round(), scale


def linear(x, weight):
    method = quantise_static if torch.cuda.is_current_stream_capturing() else quantise
    codes, scale = method(x)
    return (codes * weight).sum() * scale


def main():
    x, weight = torch.ones(3, device="cuda"), torch.tensor([1.0, 2.0, 3.0], device="cuda")
    linear(x, weight)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = linear(x, weight)
    x.copy_(torch.tensor([4.0, -1.0, 2.5]))
    graph.replay()
    return [y.item()], [linear(x, weight).item()]
