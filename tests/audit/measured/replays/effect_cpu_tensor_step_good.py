import torch


class Average:
    def __init__(self):
        self.total = torch.zeros(4, device="cuda")
        self.count = torch.zeros((), device="cuda")

    def update(self, x):
        self.total += x
        self.count += 1
        return self.total / self.count


def main():
    average, x = Average(), torch.ones(4, device="cuda")
    average.update(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mean = average.update(x)
    for _ in range(4):
        graph.replay()
    return mean.tolist(), [1.0] * 4
