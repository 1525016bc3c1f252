import torch


class Gradient:
    def __init__(self):
        self.point = torch.zeros(2, device="cuda")
        self.point * 2
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.value = self.point * 2

    def at(self, point):
        self.point.copy_(point)
        self.graph.replay()
        return self.value


class Secant:
    def __init__(self):
        self.last = None

    def change(self, gradient):
        change = gradient - self.last if self.last is not None else gradient * 0
        self.last = gradient.clone()
        return change.sum().item()


def main():
    gradient, secant = Gradient(), Secant()
    return [secant.change(gradient.at(torch.full((2,), value))) for value in (1.0, 2.0, 4.0)], [0.0, 4.0, 8.0]
