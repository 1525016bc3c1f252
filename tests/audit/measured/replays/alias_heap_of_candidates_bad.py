import heapq

import torch


def main():
    seed = torch.zeros(4, device="cuda")
    seed.cos()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        candidate = seed.cos()
    heap = []
    for index, value in enumerate((3.0, 0.0, 1.0)):
        seed.fill_(value)
        graph.replay()
        heapq.heappush(heap, (candidate.sum().item(), index, candidate))  # here
    cost, _, best = heapq.heappop(heap)
    return [best.sum().item()], [cost]
