import collections

import torch


class BlockPool:
    def __init__(self, blocks):
        self.storage = torch.zeros(blocks, 2, device="cuda")
        self.free = collections.deque(range(blocks))

    def take(self):
        return self.free.popleft()  # here

    def store(self, keys):
        self.storage[self.take()].copy_(keys)  # here


def main():
    pool, keys = BlockPool(3), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pool.store(keys * 2.0)
    for value in (1.0, 2.0, 3.0):
        keys.fill_(value)
        graph.replay()  # here
    return pool.storage[:, 0].tolist(), [2.0, 4.0, 6.0]
