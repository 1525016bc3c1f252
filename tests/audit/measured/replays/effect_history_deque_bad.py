import collections

import torch


class Smoother:
    def __init__(self):
        self.frames = collections.deque([torch.zeros(4, device="cuda") for _ in range(2)], maxlen=2)

    def __call__(self, frame):
        self.frames.append(frame.clone())  # here
        return torch.stack(list(self.frames)).mean(0)  # here


def main():
    smoother, frame = Smoother(), torch.zeros(4, device="cuda")
    smoother(frame)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = smoother(frame)
    got = []
    for value in (2.0, 4.0, 6.0):
        frame.fill_(value)
        graph.replay()
        got.append(out[0].item())
    return got, [1.0, 3.0, 5.0]
