import torch


class Graphed:
    def __init__(self, function, example):
        self.input = example.clone()
        function(self.input)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = function(self.input)

    def __call__(self, x):
        self.input.copy_(x)
        self.graph.replay()
        return self.output  # here


def main():
    x = torch.arange(4.0, device="cuda")
    model = Graphed(lambda values: values.cumsum(0), x)
    averaged = (model(x) + model(x.flip(0))) / 2  # here
    return averaged.tolist(), [1.5, 3.0, 4.5, 6.0]
