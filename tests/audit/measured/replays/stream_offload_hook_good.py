import torch
from torch import nn


class Tap:
    def __init__(self, module):
        self.stream = torch.cuda.Stream()
        self.copy = torch.zeros(2, device="cuda")
        module.register_forward_hook(self.save)

    def save(self, module, args, output):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.copy.copy_(output, non_blocking=True)

    def drain(self):
        torch.cuda.current_stream().wait_stream(self.stream)


def main():
    model, x = nn.ReLU(), torch.zeros(2, device="cuda")
    tap = Tap(model)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
        tap.drain()
    x.fill_(3.0)
    graph.replay()
    return y.tolist() + tap.copy.tolist(), [3.0] * 4
