import torch


def batches(data, size):
    for start in range(0, len(data), size):
        yield data[start : start + size]


class MeanError:
    def __init__(self, capacity):
        self.residuals = torch.zeros(capacity, device="cuda")
        self.valid = capacity
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.error = self.residuals.abs().sum() / self.valid  # here

    def __call__(self, batch):
        self.valid = len(batch)  # here
        self.residuals.zero_()
        self.residuals[: len(batch)].copy_(batch)
        self.graph.replay()
        return float(self.error)


def main():
    data = torch.arange(10.0) - 3
    metric = MeanError(capacity=4)
    got = [metric(batch) for batch in batches(data, 4)]
    return got, [batch.abs().mean().item() for batch in batches(data, 4)]
