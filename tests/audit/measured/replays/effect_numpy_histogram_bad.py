import numpy as np
import torch


class Router:
    def __init__(self):
        self.load = np.zeros(2)

    def __call__(self, x, expert):
        self.load[expert] += x.shape[0]  # here
        return x * (expert + 1)


def main():
    router, x = Router(), torch.ones(4, device="cuda")
    x * 2
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        router(x, 1)
    for _ in range(3):
        graph.replay()  # here
    return router.load.tolist(), [0, 12]
