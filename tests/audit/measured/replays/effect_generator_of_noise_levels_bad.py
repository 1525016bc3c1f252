import torch


def levels():
    level = 1.0
    while True:
        yield level
        level *= 0.5


def main():
    x, schedule, level = torch.zeros(4, device="cuda"), levels(), torch.zeros((), device="cuda")
    x + level
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.add_(next(schedule))  # here
    for _ in range(3):
        graph.replay()
    return x.tolist(), [1.75] * 4
