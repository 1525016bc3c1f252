import torch
from torch import nn


class GradientScaler:
    def __init__(self, model, factor):
        self.factor = factor
        self.stream = torch.cuda.Stream()
        self.parameters = list(model.parameters())

    def start(self):
        for parameter in self.parameters:
            ready = torch.cuda.current_stream().record_event()
            self.stream.wait_event(ready)
            with torch.cuda.stream(self.stream):
                parameter.grad.mul_(self.factor)

    def finish(self):
        torch.cuda.current_stream().wait_stream(self.stream)


def main():
    model = nn.LayerNorm(2).cuda()
    scaler = GradientScaler(model, 0.5)
    x = torch.tensor([[1.0, 3.0]], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x).sum().backward()
        scaler.start()
        scaler.finish()
    graph.replay()
    scaler.finish()
    return model.bias.grad.tolist(), [0.5, 0.5]
