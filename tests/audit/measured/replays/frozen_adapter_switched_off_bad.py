import contextlib

import torch
from torch import nn


class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("base", torch.full((2,), 2.0))
        self.register_buffer("delta", torch.ones(2))
        self.adapter_on = True

    def forward(self, x):
        y = x * self.base
        if self.adapter_on:  # here
            y = y + x * self.delta
        return y


@contextlib.contextmanager
def without_adapter(model):
    model.adapter_on = False  # here
    try:
        yield model
    finally:
        model.adapter_on = True


class Scorer:
    def __init__(self, model):
        self.model, self.entries = model, {}

    def __call__(self, x):
        key = tuple(x.shape)
        if key not in self.entries:
            static, graph = x.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                out = self.model(static)
            self.entries[key] = graph, static, out
        graph, static, out = self.entries[key]
        static.copy_(x)
        graph.replay()  # here
        return out.clone()


def main():
    model = Adapted().cuda()
    score, x = Scorer(model), torch.ones(2, device="cuda")
    policy = score(x)
    with without_adapter(model):
        reference = score(x)
    return (policy - reference).tolist(), [1.0, 1.0]
