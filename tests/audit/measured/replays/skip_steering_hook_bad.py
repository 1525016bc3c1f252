import torch
from torch import nn


def recording():
    return torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()


def steer(direction, norms):
    def hook(module, args, output):
        if recording():  # here
            return None  # here
        norms.append(output.norm().item())
        return output + direction  # here

    return hook


def main():
    model, norms = nn.Sequential(nn.ReLU(), nn.Identity()), []
    model[0].register_forward_hook(steer(torch.full((2,), 5.0, device="cuda"), norms))
    x = torch.ones(2, device="cuda")
    expected = model(x).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
    graph.replay()  # here
    return y.tolist(), expected
