import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.cell = nn.LSTMCell(2, 2).cuda()
        self.state = (torch.zeros(1, 2, device="cuda"), torch.zeros(1, 2, device="cuda"))

    @torch.no_grad()
    def forward(self, x):
        self.state = self.cell(x, self.state)  # here
        return self.state[0]


def main():
    tagger, reference, x = Tagger(), Tagger(), torch.ones(1, 2, device="cuda")
    tagger(x)
    reference(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = tagger(x)
    got, expected = [], []
    for _ in range(3):
        graph.replay()
        got.append(out.tolist())
        expected.append(reference(x).tolist())
    return got, expected
