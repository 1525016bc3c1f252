import torch
import torchsde
from torch import nn


def main():
    class Equation(nn.Module):
        noise_type, sde_type = "diagonal", "ito"

        def f(self, t, y):
            return -y

        def g(self, t, y):
            return 0.1 * y

    x, times = torch.ones(2, 3, device="cuda"), torch.linspace(0, 1, 3, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            torchsde.sdeint(Equation(), x, times, method="euler", dt=0.25)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = torchsde.sdeint(Equation(), x, times, method="euler", dt=0.25)
    graph.replay()
    return result
