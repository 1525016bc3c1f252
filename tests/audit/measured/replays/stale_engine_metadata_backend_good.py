import abc

import torch


class Backend(abc.ABC):
    @abc.abstractmethod
    def plan(self, lengths): ...

    @abc.abstractmethod
    def attend(self, values): ...


class PrefixBackend(Backend):
    def __init__(self):
        self.offsets = torch.zeros(4, device="cuda")

    def plan(self, lengths):
        torch.cumsum(lengths, 0, out=self.offsets)

    def attend(self, values):
        return values + self.offsets


BACKENDS = {"prefix": PrefixBackend}


class GraphRunner:
    def __init__(self, backend):
        self.backend = BACKENDS[backend]()
        self.values = torch.ones(4, device="cuda")

    def capture(self):
        self.backend.plan(torch.zeros(4, device="cuda"))
        self.backend.attend(self.values)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.backend.attend(self.values)

    def replay(self, lengths):
        self.backend.plan(lengths)
        self.graph.replay()
        return self.output.tolist()


def main():
    runner = GraphRunner("prefix")
    runner.capture()
    return runner.replay(torch.ones(4, device="cuda")), [2.0, 3.0, 4.0, 5.0]
