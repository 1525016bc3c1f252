import torch
from torch import nn


def in_graph():
    return torch.cuda.is_current_stream_capturing()


class Router(nn.Module):
    def __init__(self, capacity):
        super().__init__()
        self.capacity = capacity

    def drop_overflow(self, gates, chosen):
        gates.mul_(chosen.cumsum(0) <= self.capacity)

    def forward(self, logits):
        chosen = logits == logits.amax(1, keepdim=True)
        gates = logits.softmax(1) * chosen
        self.drop_overflow(gates, chosen)
        if not in_graph():
            self.load = chosen.sum(0).tolist()
        return gates


def main():
    router = Router(capacity=1)
    logits = torch.tensor([[2.0, 0.0], [1.0, 0.0], [0.0, 1.0]], device="cuda")
    expected = router(logits).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gates = router(logits)
    graph.replay()
    return gates.tolist(), expected
