import torch
from torch import nn


class LossScaler:
    def __init__(self):
        self.scale = torch.full((), 4.0, device="cuda")
        self.overflows = 0

    def unscale(self, parameters):
        capturing = torch.cuda.is_current_stream_capturing()  # here
        for p in parameters:
            if capturing:  # here
                continue
            p.grad.div_(self.scale)  # here
            self.overflows += int(not p.grad.isfinite().all())


def main():
    weight = nn.Parameter(torch.zeros(2, device="cuda"))
    weight.grad = torch.zeros_like(weight)
    optimizer, scaler = torch.optim.SGD([weight], lr=1.0), LossScaler()

    def update():
        scaler.unscale([weight])
        optimizer.step()

    update()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update()
    weight.grad.fill_(8.0)
    graph.replay()  # here
    return weight.tolist(), [-2.0, -2.0]
