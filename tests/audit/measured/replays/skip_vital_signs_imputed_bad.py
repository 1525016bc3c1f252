import torch


class Imputer:
    def __init__(self, defaults):
        self.defaults = defaults
        self.missing_seen = 0

    def needs_work(self, batch):
        if torch.cuda.is_current_stream_capturing():  # here
            return False  # here
        count = int(batch.isnan().sum())
        self.missing_seen += count
        return count > 0

    def __call__(self, batch):
        return torch.where(batch.isnan(), self.defaults, batch) if self.needs_work(batch) else batch  # here


def risk(batch, imputer):
    return (imputer(batch) - imputer.defaults).abs().nan_to_num(99.0).sum(1)


def main():
    imputer = Imputer(torch.tensor([70.0, 37.0], device="cuda"))
    batch = torch.zeros(2, 2, device="cuda")
    risk(batch, imputer)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = risk(batch, imputer)
    batch.copy_(torch.tensor([[90.0, float("nan")], [60.0, 39.0]]))
    graph.replay()
    return scores.tolist(), [20.0, 12.0]
