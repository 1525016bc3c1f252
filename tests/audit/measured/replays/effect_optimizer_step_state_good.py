import torch
from torch import nn


class HarmonicSgd(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})
        for group in self.param_groups:
            for p in group["params"]:
                self.state[p]["step"] = torch.zeros((), device=p.device)

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                state["step"] += 1
                p.sub_(p.grad * group["lr"] / state["step"])


def main():
    weight = nn.Parameter(torch.zeros(2, device="cuda"))
    weight.grad = torch.ones_like(weight)
    optimizer = HarmonicSgd([weight], lr=6.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        optimizer.step()
    for _ in range(3):
        graph.replay()
    return weight.tolist(), [-11.0, -11.0]
