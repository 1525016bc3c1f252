import torch


class Stack:
    def __init__(self):
        self.gains = [torch.full((4,), gain, device="cuda") for gain in (2.0, 3.0, 5.0)]
        self.skipped = set()

    def __call__(self, x):
        for index, gain in enumerate(self.gains):
            if index not in self.skipped:  # here
                x = x * gain
        return x

    def skip(self, index):
        self.skipped.add(index)  # here


def main():
    stack, x = Stack(), torch.ones(4, device="cuda")
    stack(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = stack(x)
    stack.skip(1)
    graph.replay()
    return out.tolist(), stack(x).tolist()
