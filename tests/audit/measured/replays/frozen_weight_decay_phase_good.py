import torch
from torch import nn


class Trainer:
    def __init__(self):
        self.weight = nn.Parameter(torch.full((2,), 8.0, device="cuda"))
        self.weight.grad = torch.zeros_like(self.weight)
        self.optimizer = torch.optim.SGD([self.weight], lr=0.5, weight_decay=0.0)
        self.optimizer.step()
        self.graph = None

    def regularise(self, strength):
        for group in self.optimizer.param_groups:
            group["weight_decay"] = strength
        self.graph = None

    def apply(self, gradient):
        self.weight.grad.fill_(gradient)
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.optimizer.step()
        self.graph.replay()


def main():
    trainer = Trainer()
    for epoch in range(2):
        if epoch == 1:
            trainer.regularise(1.0)
        trainer.apply(2.0)
    return trainer.weight.tolist(), [2.5, 2.5]
