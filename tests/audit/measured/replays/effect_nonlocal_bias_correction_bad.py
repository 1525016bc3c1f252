import torch


def make_average(size):
    mean = torch.zeros(size, device="cuda")
    steps = 0

    def update(x):
        nonlocal steps
        steps += 1  # here
        mean.lerp_(x, 0.5)
        return mean / (1 - 0.5**steps)  # here

    return update


def main():
    update, x = make_average(4), torch.ones(4, device="cuda")
    update(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        corrected = update(x)
    for _ in range(4):
        graph.replay()
    return corrected.tolist(), [1.0] * 4
