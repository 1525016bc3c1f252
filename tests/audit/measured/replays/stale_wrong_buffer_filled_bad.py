import torch


class Predictor:
    def __init__(self, example):
        self.staging = example
        self.input = example.clone()  # here
        self.input.sum()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.input.sum()

    def __call__(self, batch):
        self.staging.copy_(batch)  # here
        self.graph.replay()
        return self.output.item()


def main():
    predictor = Predictor(torch.zeros(4, device="cuda"))
    return [predictor(torch.full((4,), value)) for value in (1.0, 2.0)], [4.0, 8.0]
