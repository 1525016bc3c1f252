import torch


class ShardSearch:
    def __init__(self, rows):
        self.scores = torch.zeros(rows, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.top = self.scores.topk(2)

    def search(self, shards):
        best = None
        for shard in shards:
            self.scores.copy_(shard)
            self.graph.replay()
            found = self.top.values  # here
            best = found if best is None else torch.cat([best, found]).topk(2).values  # here
        return best.tolist()


def main():
    shards = torch.tensor([[9.0, 8.0, 0.0], [1.0, 2.0, 3.0], [4.0, 0.0, 0.0]], device="cuda")
    return ShardSearch(3).search(shards), [9.0, 8.0]
