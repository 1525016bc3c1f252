import torch
from torch import nn


class ModelEma:
    def __init__(self, model, ceiling=0.99):
        self.live = [p.detach() for p in model.parameters()]
        self.shadow = [torch.zeros_like(p) for p in self.live]
        self.ceiling, self.updates, self.graph = ceiling, 0, None
        self.weight = torch.zeros((), device="cuda")

    @property
    def decay(self):
        return min(self.ceiling, self.updates / (self.updates + 1))

    def _blend(self):
        for shadow, live in zip(self.shadow, self.live, strict=False):
            shadow.lerp_(live, self.weight)

    def update(self):
        self.weight.fill_(1.0 - self.decay)
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self._blend()
        self.graph.replay()
        self.updates += 1


def main():
    model = nn.Linear(2, 1, bias=False).cuda()
    ema = ModelEma(model)
    for value in (2.0, 4.0, 9.0):
        nn.init.constant_(model.weight, value)
        ema.update()
    return ema.shadow[0].flatten().tolist(), [5.0, 5.0]
