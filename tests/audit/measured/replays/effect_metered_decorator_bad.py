import functools
from dataclasses import dataclass

import torch


@dataclass
class Usage:
    tokens: int = 0


def metered(method):
    @functools.wraps(method)
    def wrapper(self, *args):
        self.usage.tokens += self.hidden.shape[0]  # here
        return method(self, *args)

    return wrapper


class Decoder:
    def __init__(self):
        self.usage = Usage()
        self.hidden = torch.zeros(2, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.forward()

    @metered
    def forward(self):
        self.hidden.add_(1.0)

    def run(self):
        self.graph.replay()  # here


def main():
    decoder = Decoder()
    for _ in range(10):
        if decoder.usage.tokens >= 6:  # here
            break
        decoder.run()
    return decoder.hidden.tolist(), [3.0, 3.0]
