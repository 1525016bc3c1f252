import torch
from torch import nn


def in_graph():
    return torch.cuda.is_current_stream_capturing()  # here


class Router(nn.Module):
    def __init__(self, capacity):
        super().__init__()
        self.capacity = capacity

    def drop_overflow(self, gates, chosen):
        for expert in range(chosen.shape[1]):
            tokens = chosen[:, expert].nonzero().flatten()
            gates[tokens[self.capacity :], expert] = 0.0  # here

    def forward(self, logits):
        chosen = logits == logits.amax(1, keepdim=True)
        gates = logits.softmax(1) * chosen
        if not in_graph():  # here
            self.drop_overflow(gates, chosen)  # here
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
