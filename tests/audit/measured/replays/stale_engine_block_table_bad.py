from dataclasses import dataclass

import torch


@dataclass
class Context:
    block_table: torch.Tensor | None = None


_CONTEXT = Context()


def set_context(block_table):
    global _CONTEXT
    _CONTEXT = Context(block_table)


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.arange(16.0))

    def forward(self, query):
        return query + self.cache[_CONTEXT.block_table]  # here


class ModelRunner:
    def __init__(self, sizes):
        self.model, self.sizes, self.graphs = Attention().cuda(), sizes, {}
        self.buffers = {
            "query": torch.zeros(max(sizes), device="cuda"),
            "table": torch.zeros(max(sizes), dtype=torch.long, device="cuda"),
            "output": torch.zeros(max(sizes), device="cuda"),
        }

    def capture(self):
        for size in reversed(self.sizes):
            set_context(self.buffers["table"][:size])
            self.model(self.buffers["query"][:size])
            self.graphs[size] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graphs[size]):
                self.buffers["output"][:size] = self.model(self.buffers["query"][:size])

    def run(self, query, table):
        count = query.size(0)
        self.buffers["query"][:count] = query
        set_context(table)  # here
        self.graphs[next(size for size in self.sizes if size >= count)].replay()
        return self.buffers["output"][:count].tolist()


def main():
    runner = ModelRunner([1, 2, 4])
    runner.capture()
    return runner.run(torch.ones(2, device="cuda"), torch.tensor([3, 5], device="cuda")), [4.0, 6.0]
