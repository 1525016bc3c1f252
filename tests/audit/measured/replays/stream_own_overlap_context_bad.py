import contextlib

import torch


@contextlib.contextmanager
def overlapped(side):
    side.wait_stream(torch.cuda.current_stream())  # here
    with torch.cuda.stream(side):  # here
        yield


class SharedExpert:
    def __init__(self):
        self.side = torch.cuda.Stream()
        self.shared, self.routed = torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")

    def forward(self, x):
        with overlapped(self.side):
            torch.mul(x, 2.0, out=self.shared)  # here
        torch.mul(x, 3.0, out=self.routed)
        return self.routed + self.shared

    def finish(self):
        torch.cuda.current_stream().wait_stream(self.side)


def main():
    layer, x = SharedExpert(), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # here
        y = layer.forward(x)
    x.fill_(1.0)
    graph.replay()
    return y.tolist(), [5.0, 5.0]
