from collections import defaultdict

import torch


class Scoreboard:
    def __init__(self):
        self.values = defaultdict(list)

    def log(self, **metrics):
        for name, value in metrics.items():
            self.values[name].append(value)

    def summary(self):
        return {name: torch.stack(values).mean().item() for name, values in self.values.items()}


def overlap(logits, truth):
    predicted = (logits > 0).float()
    common = (predicted * truth).sum()
    union = predicted.sum() + truth.sum()
    return {"dice": 2 * common / union, "iou": common / (union - common)}


def validate(scans):
    board = Scoreboard()
    logits, truth = (t.clone() for t in scans[0])
    overlap(logits, truth)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        metrics = overlap(logits, truth)
    for scan_logits, scan_truth in scans:
        logits.copy_(scan_logits)
        truth.copy_(scan_truth)
        graph.replay()
        board.log(**{name: value.clone() for name, value in metrics.items()})
    return board.summary()


def main():
    torch.manual_seed(0)
    scans = [(torch.randn(6, 6, device="cuda"), (torch.rand(6, 6, device="cuda") > 0.5).float()) for _ in range(4)]
    summary = validate(scans)
    expected = [sum(overlap(*scan)[name].item() for scan in scans) / len(scans) for name in ("dice", "iou")]
    return [summary["dice"], summary["iou"]], expected
