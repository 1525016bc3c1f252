import dataclasses

import torch


@dataclasses.dataclass
class Entry:
    graph: torch.cuda.CUDAGraph | None = None
    arguments: tuple = ()
    output: torch.Tensor | None = None


class GraphWrapper:
    def __init__(self, runnable):
        self.runnable, self.entries = runnable, {}

    def __call__(self, *args):
        entry = self.entries.setdefault(args[0].size(0), Entry())
        if entry.graph is None:
            self.runnable(*args)
            entry.graph, entry.arguments = torch.cuda.CUDAGraph(), args
            with torch.cuda.graph(entry.graph):
                entry.output = self.runnable(*args)  # here
        entry.graph.replay()
        return entry.output


class Runner:
    def __init__(self):
        self.model = GraphWrapper(torch.add)
        self.tokens, self.positions = torch.zeros(8, device="cuda"), torch.zeros(8, device="cuda")

    def execute(self, tokens, positions):
        count = len(tokens)
        self.tokens[:count].copy_(torch.tensor(tokens))
        positions = torch.tensor(positions, device="cuda")  # here
        return self.model(self.tokens[:count], positions).tolist()  # here


def main():
    runner = Runner()
    runner.execute([0.0, 0.0], [0.0, 0.0])
    return runner.execute([1.0, 1.0], [4.0, 5.0]), [5.0, 6.0]
