import typing

import torch


class Encoded(typing.NamedTuple):
    hidden: torch.Tensor
    pooled: torch.Tensor


class PromptEncoder:
    def __init__(self):
        self.ids, self.memo = torch.zeros(2, device="cuda"), {}
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            hidden = self.ids + 0.5
            self.result = Encoded(hidden, hidden.sum())  # here

    def encode(self, prompt):
        if prompt not in self.memo:
            self.ids.fill_(len(prompt))
            self.graph.replay()  # here
            self.memo[prompt] = Encoded(*(part.contiguous() for part in self.result))  # here
        return self.memo[prompt]


def main():
    encoder = PromptEncoder()
    got = [encoder.encode(prompt).pooled.item() for prompt in ("cat", "horse", "cat")]  # here
    return got, [7.0, 11.0, 7.0]
