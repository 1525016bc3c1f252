import torch


class Objective:
    def __init__(self, target):
        self.point = torch.zeros_like(target)
        self.target = target
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            residual = self.point - self.target
            self.value, self.slope = residual.square().sum(), 2 * residual

    def __call__(self, point):
        self.point.copy_(point)
        self.graph.replay()
        return self.value, self.slope


def backtrack(objective, point, step=2.0):
    value, slope = map(torch.clone, objective(point))
    for _ in range(6):
        candidate = point - step * slope
        trial, _ = objective(candidate)
        if trial < value:
            return candidate
        step /= 2
    return point


def main():
    target = torch.tensor([1.0, -2.0], device="cuda")
    return backtrack(Objective(target), torch.zeros(2, device="cuda")).tolist(), [1.0, -2.0]
