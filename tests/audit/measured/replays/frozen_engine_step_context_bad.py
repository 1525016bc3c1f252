import contextlib
import types

import torch

STEP = types.SimpleNamespace(longest=0)


@contextlib.contextmanager
def forward_context(longest):
    earlier, STEP.longest = STEP.longest, longest  # here
    try:
        yield
    finally:
        STEP.longest = earlier


class Decoder(torch.nn.Module):
    def forward(self, cache):
        return cache[:, : STEP.longest].sum(1)  # here


class Worker:
    def __init__(self):
        self.model, self.cache, self.graphs = Decoder(), torch.zeros(2, 8, device="cuda"), {}

    def _record(self, size):
        graph = torch.cuda.CUDAGraph()
        with forward_context(1):
            self.model(self.cache[:size])
            with torch.cuda.graph(graph):
                output = self.model(self.cache[:size])
        return graph, output

    def capture(self):
        self.graphs = {size: self._record(size) for size in (2, 1)}

    def execute(self, size, longest):
        self.cache[:size, :longest] = 1.0
        graph, output = self.graphs[size]
        with forward_context(longest):
            graph.replay()
        return output.tolist()


def main():
    worker = Worker()
    worker.capture()
    return worker.execute(2, 3), [3.0, 3.0]
