import collections

import torch

USAGE = collections.Counter()


def embed(tokens, table):
    USAGE["tokens"] += tokens.shape[0]  # here
    return table[tokens]


def main():
    table, tokens = torch.ones(8, 2, device="cuda"), torch.zeros(4, dtype=torch.long, device="cuda")
    embed(tokens, table)
    USAGE.clear()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        embed(tokens, table)
    for _ in range(5):
        graph.replay()  # here
    return [USAGE["tokens"]], [20]
