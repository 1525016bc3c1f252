import dataclasses
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Inputs:
    tokens: torch.Tensor
    mask: torch.Tensor
    request: str = ""


class Runner:
    def capture(self):
        self.inputs = Inputs(torch.zeros(3, device="cuda"), torch.ones(3, device="cuda"))
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.score = (self.inputs.tokens * self.inputs.mask).sum()

    def run(self, request, tokens, mask):
        self.inputs.tokens.copy_(tokens)
        self.inputs = dataclasses.replace(self.inputs, request=request)
        self.inputs.mask.copy_(mask)
        self.graph.replay()
        return self.score.item()


def main():
    runner = Runner()
    runner.capture()
    return runner.run("first", torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1.0, 1.0, 0.0])), 3.0
