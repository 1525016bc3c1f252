from contextlib import contextmanager

import torch
from torch import nn


class Lanes:
    def __init__(self, count):
        self.streams = [torch.cuda.Stream() for _ in range(count)]

    @contextmanager
    def parallel(self):
        origin = torch.cuda.current_stream()
        for stream in self.streams:
            stream.wait_stream(origin)  # here
        try:
            yield (torch.cuda.stream(stream) for stream in self.streams)
        finally:
            for stream in self.streams:
                stream.wait_stream(origin)  # here


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleDict({"depth": nn.Softplus(), "mask": nn.Sigmoid()})
        self.lanes = Lanes(2)

    def forward(self, features):
        results = {}
        with self.lanes.parallel() as lanes:  # here
            for lane, (name, head) in zip(lanes, self.heads.items()):
                with lane:
                    results[name] = head(features)  # here
        return results


def main():
    model, features = Heads(), torch.tensor([0.0, 1.0], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # here
        results = model(features)
    graph.replay()
    return [value.tolist() for value in results.values()], [head(features).tolist() for head in model.heads.values()]
