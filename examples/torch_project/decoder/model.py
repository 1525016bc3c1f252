from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Batch:
    tokens: torch.Tensor
    lengths: torch.Tensor
    is_prefill: bool


class TopK(nn.Module):
    def __init__(self, k: int):
        super().__init__()
        self.k = k

    def forward(self, logits: torch.Tensor) -> torch.Tensor:
        keep = logits >= logits.topk(self.k).values[..., -1:]
        return torch.where(keep, logits, -torch.inf)


class Decoder(nn.Module):
    def __init__(self, vocabulary: int, width: int, k: int):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.head = nn.Linear(width, vocabulary)
        self.top_k = TopK(k)
        self.bias = None

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = batch.tokens
        if batch.is_prefill:
            tokens = tokens[:, : int(batch.lengths.max())]
        logits = self.head(self.embed(tokens).mean(dim=1)) + self._padding_bias(tokens.device)
        if not torch.cuda.is_current_stream_capturing():
            assert logits.isfinite().all(), "the logits overflowed"
        return self.top_k(logits)

    def _padding_bias(self, device: torch.device) -> torch.Tensor:
        if self.bias is None:
            self.bias = torch.tensor([-1e4] + [0.0] * (self.head.out_features - 1), device=device)
        return self.bias
