from dataclasses import dataclass

import torch


@dataclass
class Sequence:
    slot: int
    length: int
    limit: int

    @property
    def finished(self):
        return self.length >= self.limit  # here


class Batch:
    def __init__(self, sequences):
        self.sequences = sequences
        self.tokens = torch.zeros(len(sequences), dtype=torch.long, device="cuda")

    def advance(self):
        for sequence in self.sequences:
            sequence.length += 1  # here

    def decode(self):
        self.tokens.mul_(3).add_(1).remainder_(17)
        self.advance()  # here


def main():
    batch = Batch([Sequence(0, 2, 5), Sequence(1, 1, 3)])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch.decode()
    steps = 0
    for _ in range(8):
        if all(sequence.finished for sequence in batch.sequences):  # here
            break
        graph.replay()
        steps += 1
    return [steps], [3]
