from dataclasses import dataclass, field

import torch


@dataclass
class Usage:
    prompt: int = 0
    completion: int = 0

    @property
    def total(self):
        return self.prompt + self.completion


@dataclass
class Session:
    table: torch.Tensor
    token: torch.Tensor
    usage: Usage = field(default_factory=Usage)

    def decode(self):
        logits = self.table.index_select(0, self.token)
        self.token.copy_(logits.argmax(-1))
        self.usage.completion += self.token.numel()  # here


def generate(session, budget, hard_limit=10):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        session.decode()
    tokens = []
    while session.usage.total < budget and len(tokens) < hard_limit:  # here
        graph.replay()
        tokens.append(session.token.item())
    return tokens


def main():
    table = torch.eye(5, device="cuda").roll(1, dims=1)
    session = Session(table, torch.zeros(1, dtype=torch.long, device="cuda"), Usage(prompt=2))
    return generate(session, budget=6), [1, 2, 3, 4]
