import itertools

import torch


def main():
    banks, x = [torch.zeros(4, device="cuda") for _ in range(2)], torch.ones(4, device="cuda")
    x + x
    turn, graphs = itertools.cycle(banks), []
    for _ in range(1):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            next(turn).add_(x)  # here
    for step in range(4):
        graphs[step % len(graphs)].replay()
    return [bank[0].item() for bank in banks], [2.0, 2.0]
