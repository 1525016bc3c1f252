import torch


class Arena:
    def __init__(self):
        self.space, self.used = torch.zeros(16, device="cuda"), 0

    def take(self, count):
        part = self.space[self.used : self.used + count]  # here
        self.used += count  # here
        return part

    def rewind(self):
        self.used = 0


def step(arena):
    arena.take(2).add_(1)


def main():
    arena, reference, graph = Arena(), Arena(), torch.cuda.CUDAGraph()
    for _ in range(3):
        step(reference)
    with torch.cuda.graph(graph):
        step(arena)
    for _ in range(3):
        graph.replay()
    return arena.space.tolist(), reference.space.tolist()
