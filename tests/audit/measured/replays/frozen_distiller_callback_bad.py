import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F


class GraphedStep(ABC):
    _graph = None

    @abstractmethod
    def compute(self): ...

    def invalidate(self):
        self._graph = None

    def __call__(self):
        if self._graph is None:
            self.compute()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._result = self.compute()
        self._graph.replay()
        return self._result.item()


class Distillation(GraphedStep):
    def __init__(self, student, teacher):
        self.student, self.teacher = student, teacher
        self.temperature = 4.0
        self.epoch = 0

    def compute(self):
        soft = F.softmax(self.teacher / self.temperature, dim=-1)  # here
        return F.kl_div(F.log_softmax(self.student / self.temperature, dim=-1), soft, reduction="batchmean")  # here


class Schedule:
    def __init__(self, attribute, curve):
        self.attribute, self.curve = attribute, curve

    def __call__(self, step):
        step.epoch += 1
        setattr(step, self.attribute, self.curve(step.epoch))  # here


def main():
    torch.manual_seed(0)
    step = Distillation(torch.randn(2, 5, device="cuda"), 3 * torch.randn(2, 5, device="cuda"))
    hooks = [Schedule("temperature", lambda epoch: 1 + 3 * math.exp(-epoch))]
    got, expected = [], []
    for _ in range(3):
        got.append(step())
        expected.append(step.compute().item())
        for hook in hooks:
            hook(step)
    return got, expected
