import torch
import torch.nn.functional as F
from torch import nn


class DenseLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.last_positives = 1.0

    def forward(self, logits, targets):
        loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        positives = targets.sum().clamp(min=1.0)
        if not torch.cuda.is_current_stream_capturing():
            self.last_positives = max(targets.sum().item(), 1.0)
        return loss / positives


def main():
    criterion = DenseLoss()
    logits = torch.linspace(-1, 1, 4, device="cuda")
    targets = torch.zeros(4, device="cuda")
    criterion(logits, targets)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = criterion(logits, targets)
    got, expected = [], []
    for labels in ([1.0, 1.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0]):
        targets.copy_(torch.tensor(labels))
        graph.replay()
        got.append(loss.item())
        expected.append(F.binary_cross_entropy_with_logits(logits, targets, reduction="sum").item() / sum(labels))
    return got, expected
