import dataclasses

import torch


@dataclasses.dataclass
class Schedule:
    epoch: int = 0

    @property
    def length(self):
        return min(2 + 2 * self.epoch, 8)


class Trainer:
    def __init__(self):
        self.schedule, self.tokens = Schedule(), torch.arange(8.0, device="cuda")
        self.graphs = {}

    def loss(self):
        return self.tokens[: self.schedule.length].mean()

    def step(self):
        key = self.schedule.length
        if key not in self.graphs:
            self.loss()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                loss = self.loss()
            self.graphs[key] = graph, loss
        graph, loss = self.graphs[key]
        graph.replay()
        return loss.item()


def main():
    trainer, got = Trainer(), []
    for epoch in range(3):
        trainer.schedule.epoch = epoch
        got.append(trainer.step())
    return got, [0.5, 1.5, 2.5]
