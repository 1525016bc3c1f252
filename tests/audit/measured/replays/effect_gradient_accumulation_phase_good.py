import torch


class Accumulator:
    def __init__(self, weights, every):
        self.weights, self.every = weights, every
        self.total = torch.zeros_like(weights)
        self.pending = 0

    def add(self, gradient):
        self.total += gradient

    def should_apply(self):
        return self.pending >= self.every

    def apply(self):
        self.weights -= 0.1 * self.total / self.pending
        self.total.zero_()
        self.pending = 0


def main():
    weights, gradient = torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")
    accumulator = Accumulator(weights, every=2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        accumulator.add(gradient.clamp(-5, 5))
    for value in (1.0, 3.0, 2.0, 9.0):
        gradient.fill_(value)
        graph.replay()
        accumulator.pending += 1
        if accumulator.should_apply():
            accumulator.apply()
    return weights.tolist(), [-0.55, -0.55]
