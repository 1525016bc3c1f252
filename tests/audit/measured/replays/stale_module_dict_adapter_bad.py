import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.adapters = nn.ModuleDict({"default": nn.Linear(2, 1)})

    def forward(self, x):
        return self.adapters["default"](x)  # here


@torch.no_grad()
def main():
    model, x, tuned = Model().cuda(), torch.ones(1, 2, device="cuda"), nn.Linear(2, 1).cuda()
    tuned.bias.fill_(10.0)
    original = model.adapters["default"]
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x)
    model.adapters["default"] = tuned  # here
    graph.replay()
    return [out.item(), original.in_features], [tuned(x).item(), 2]
