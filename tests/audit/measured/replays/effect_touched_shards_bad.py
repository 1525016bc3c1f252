import torch


class ShardedTable:
    def __init__(self):
        self.shards = {name: torch.zeros(2, device="cuda") for name in ("user", "item")}
        self.saved = {name: [0.0, 0.0] for name in self.shards}
        self.touched = set()

    def update(self, name, delta):
        self.shards[name].add_(delta)
        self.touched.add(name)  # here

    def checkpoint(self):
        for name in self.touched:  # here
            self.saved[name] = self.shards[name].tolist()
        self.touched.clear()


def main():
    table, delta = ShardedTable(), torch.ones(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        table.update("item", delta)
    for _ in range(3):
        graph.replay()  # here
        table.checkpoint()
    return table.saved["item"], [3.0, 3.0]
