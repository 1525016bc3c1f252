import statistics
from collections import deque

import torch


class EarlyStopping:
    def __init__(self, window):
        self.recent = deque(maxlen=window)

    def observe(self, loss):
        self.recent.append(loss.detach().clone())  # here

    def smoothed(self):
        return statistics.fmean(float(loss) for loss in self.recent)  # here


def main():
    weight = torch.tensor([4.0], device="cuda")
    monitor = EarlyStopping(window=3)

    def iteration():
        loss = weight.square().sum()
        weight.mul_(0.5)
        monitor.observe(loss)  # here
        return loss

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = iteration()
    curve = []
    for _ in range(3):
        graph.replay()
        curve.append((loss.item(), monitor.smoothed()))
    return [smooth for _, smooth in curve], [16.0, 10.0, 7.0]
