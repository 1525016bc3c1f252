import torch


class Ingest:
    def __init__(self, width):
        self.staging = torch.zeros(width, pin_memory=True)
        self.recent = [self.staging]
        self.device = torch.zeros(width, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.device.copy_(self.staging, non_blocking=True)
            self.level = self.device.square().mean().sqrt()

    def submit(self, samples):
        self.staging.copy_(torch.tensor(samples))
        self.graph.replay()
        return self.level.item()


def main():
    ingest = Ingest(2)
    return [ingest.submit(samples) for samples in ([3.0, 3.0], [1.0, 7.0])], [3.0, 5.0]
