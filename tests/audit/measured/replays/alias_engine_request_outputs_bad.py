import collections
import dataclasses

import torch


@dataclasses.dataclass
class Request:
    prompt: float
    states: list = dataclasses.field(default_factory=list)


class Runner:
    def __init__(self):
        self.input = torch.zeros(4, device="cuda")
        self.input * 2
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = {"hidden": self.input * 2}

    def run(self, batch):
        for row, request in enumerate(batch):
            self.input[row : row + 1].fill_(request.prompt)
        self.graph.replay()
        return {name: value[: len(batch)] for name, value in self.outputs.items()}  # here


class Engine:
    def __init__(self):
        self.runner, self.waiting, self.finished = Runner(), collections.deque(), []

    def add(self, request):
        self.waiting.append(request)

    def step(self):
        batch = [self.waiting.popleft()]
        hidden = self.runner.run(batch)["hidden"]  # here
        for request, state in zip(batch, hidden, strict=True):
            request.states.append(state)  # here
            self.finished.append(request)


def main():
    engine = Engine()
    for prompt in (1.0, 2.0):
        engine.add(Request(prompt))
    while engine.waiting:
        engine.step()
    return [request.states[0].item() for request in engine.finished], [2.0, 4.0]
