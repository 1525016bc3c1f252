import collections

import torch


class BlockPool:
    def __init__(self, blocks):
        self.storage = torch.zeros(blocks, 2, device="cuda")
        self.free = collections.deque(range(blocks))
        self.slot = torch.zeros(1, dtype=torch.long, device="cuda")

    def take(self):
        return self.free.popleft()

    def store(self, keys):
        self.storage.index_copy_(0, self.slot, keys.unsqueeze(0))


def main():
    pool, keys = BlockPool(3), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pool.store(keys * 2.0)
    for value in (1.0, 2.0, 3.0):
        keys.fill_(value)
        pool.slot.fill_(pool.take())
        graph.replay()
    return pool.storage[:, 0].tolist(), [2.0, 4.0, 6.0]
