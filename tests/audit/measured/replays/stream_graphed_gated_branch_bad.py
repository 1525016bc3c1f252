import torch
from torch import nn


class GatedUnit(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.linspace(0.5, 1.5, width))
        self.side = torch.cuda.Stream()
        self.home = torch.cuda.current_stream()  # here
        self.register_buffer("peak", torch.zeros(()))

    def forward(self, x):
        home = self.home
        self.side.wait_stream(home)  # here
        with torch.no_grad(), torch.cuda.stream(self.side):  # here
            torch.maximum(self.peak, x.abs().max(), out=self.peak)  # here
        y = x * torch.sigmoid(x * self.scale)
        home.wait_stream(self.side)
        return y


def main():
    unit = GatedUnit(3).cuda()
    unit = torch.cuda.make_graphed_callables(unit, (torch.zeros(2, 3, device="cuda"),))
    peaks = []
    for level in (1.0, 4.0, 2.0):
        unit(torch.full((2, 3), level, device="cuda")).sum().backward()
        peaks.append(unit.peak.item())
    return peaks, [1.0, 4.0, 4.0]
