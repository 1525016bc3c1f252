import torch


class Step:
    def __init__(self):
        self.side = torch.cuda.Stream()
        self.state = torch.zeros(2, device="cuda")

    def update(self):
        self.state.mul_(0.5).add_(1.0)  # here

    def _on_side(self, work):
        with torch.cuda.stream(self.side):  # here
            work()

    def prepare(self):
        self.side.wait_stream(torch.cuda.current_stream())
        for _ in range(2):
            self._on_side(self.update)
        torch.cuda.current_stream().wait_stream(self.side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):  # here
            self._on_side(self.update)  # here
        torch.cuda.synchronize()
        self.state.zero_()


def main():
    step = Step()
    step.prepare()
    step.graph.replay()
    step.graph.replay()
    return step.state.tolist(), [1.5, 1.5]
