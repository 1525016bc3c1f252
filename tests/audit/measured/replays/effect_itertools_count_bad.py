import itertools

import torch


def main():
    log, value = torch.zeros(6, device="cuda"), torch.zeros(1, device="cuda")
    slots = itertools.count()

    def record():
        log[next(slots)] = value[0]  # here

    record()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        record()
    for step in (1.0, 2.0, 3.0):
        value.fill_(step)
        graph.replay()
    return log.tolist(), [0.0, 1.0, 2.0, 3.0, 0.0, 0.0]
