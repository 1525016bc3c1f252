import torch


def eager_only():
    try:
        return not torch.cuda.is_current_stream_capturing()
    except RuntimeError:
        return True


class Attitude:
    def __init__(self):
        self.state = {"q": torch.tensor([1.0, 0.0, 0.0, 0.0], device="cuda"), "drift": 0.0}
        self.spin = torch.tensor([0.0, 0.4, 0.1, 0.0], device="cuda")

    def propagate(self):
        q = self.state["q"] + self.spin
        drift = (q.norm() - 1).abs()
        if eager_only() and drift > 1e-3:
            self.state["drift"] = drift.item()
        q = torch.nn.functional.normalize(q, dim=0)
        self.state["q"].copy_(q)


def main():
    fast, plain = Attitude(), Attitude()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fast.propagate()
    for _ in range(3):
        graph.replay()
        plain.propagate()
    return fast.state["q"].tolist(), plain.state["q"].tolist()
