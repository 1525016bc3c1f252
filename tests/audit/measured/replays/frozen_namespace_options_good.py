import argparse

import torch


def step(x, options):
    return x.clamp(max=options.limit) * options.gain


def main():
    options = argparse.Namespace(limit=2.0, gain=1.0)
    options.limit = torch.full((), 2.0, device="cuda")
    x = torch.arange(5.0, device="cuda")
    step(x, options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = step(x, options)
    got, expected = [], []
    for overrides in ({"limit": 1.0}, {"limit": 3.0}):
        options.limit.fill_(overrides["limit"])
        graph.replay()
        got.append(out.tolist())
        expected.append(step(x, options).tolist())
    return got, expected
