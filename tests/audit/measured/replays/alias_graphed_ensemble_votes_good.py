import torch
from torch import nn


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.full((2,), 2.0))

    def forward(self, x):
        return x * self.gain


def main():
    head = torch.cuda.make_graphed_callables(Head().cuda(), (torch.ones(2, device="cuda"),))
    image = torch.tensor([1.0, 5.0], device="cuda")
    views = (image, image.flip(0), image + 3.0)
    votes = (head(view).detach() for view in views)
    mean = sum(votes) / len(views)
    return mean.tolist(), [20.0 / 3.0, 28.0 / 3.0]
