import torch

from decoder.model import Batch, Decoder


class Runner:
    """Captures one decode step, and replays it on new tokens."""

    def __init__(self, model: Decoder, tokens: torch.Tensor, lengths: torch.Tensor):
        self.tokens = tokens
        self.graph = torch.cuda.CUDAGraph()
        batch = Batch(tokens, lengths, is_prefill=False)
        model(batch)
        with torch.cuda.graph(self.graph):
            self.logits = model(batch)

    def step(self, tokens: torch.Tensor) -> list[int]:
        self.tokens.copy_(tokens)
        self.graph.replay()
        return self.logits.argmax(dim=-1).tolist()
