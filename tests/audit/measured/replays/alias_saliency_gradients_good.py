import torch
from torch import nn


class Saliency:
    def __init__(self, model, width):
        self.model = model
        self.point = torch.zeros(width, device="cuda", requires_grad=True)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            model(self.point).sum().backward()
        torch.cuda.current_stream().wait_stream(side)
        self.point.grad = None
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            model(self.point).sum().backward()

    def gradient(self, point):
        self.point.data.copy_(point)
        self.graph.replay()
        return self.point.grad.clone()


def integrated(gradient, target, steps):
    path = [gradient(target * (k + 1) / steps) for k in range(steps)]
    return sum(path) / steps * target


def main():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh()).cuda().requires_grad_(False)
    target = torch.tensor([3.0, -2.0, 4.0], device="cuda")
    got = integrated(Saliency(model, 3).gradient, target, 4)
    return got.tolist(), integrated(torch.func.grad(lambda x: model(x).sum()), target, 4).tolist()
