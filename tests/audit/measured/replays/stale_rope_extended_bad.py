import torch
from torch import nn


class Positions(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.build(length, 1.0)

    def build(self, length, stretch):
        table = torch.cos(torch.arange(length, device="cuda") / stretch)
        self.register_buffer("table", table, persistent=False)  # here

    def forward(self, x, position):
        return x * self.table.index_select(0, position)  # here


class Engine:
    def __init__(self):
        self.positions = Positions(8)
        self.x, self.position = torch.ones(2, device="cuda"), torch.tensor([2, 5], device="cuda")
        self.graphs = []
        for size in (1, 2):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                out = self.positions(self.x[:size], self.position[:size])
            self.graphs.append((size, graph, out))

    def run(self, size):
        _, graph, out = next(entry for entry in self.graphs if entry[0] >= size)
        graph.replay()
        return out.tolist()


def main():
    engine = Engine()
    got = engine.run(2)
    engine.positions.build(8, stretch=4.0)
    got += engine.run(2)
    return got, torch.tensor([2.0, 5.0, 0.5, 1.25]).cos().tolist()
