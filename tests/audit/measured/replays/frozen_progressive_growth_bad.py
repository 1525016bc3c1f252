import torch
from torch import nn


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Sequential(nn.LayerNorm(4), nn.Softplus()) for _ in range(3))
        self.depth = 1

    def grow(self):
        self.depth = min(self.depth + 1, len(self.blocks))  # here

    def forward(self, z):
        for index, block in enumerate(self.blocks):
            if index >= self.depth:  # here
                break
            z = z + block(z)
        return z


class Sampler:
    def __init__(self, generator):
        self.generator = generator
        self.z = torch.zeros(4, device="cuda")
        self.graphs = {}

    @torch.no_grad()
    def __call__(self, z):
        key = z.shape
        if key not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                image = self.generator(self.z)
            self.graphs[key] = graph, image
        graph, image = self.graphs[key]
        self.z.copy_(z)
        graph.replay()
        return image.tolist()


def main():
    generator = Generator().cuda()
    sample, z = Sampler(generator), torch.tensor([0.1, 0.5, -1.0, 2.0], device="cuda")
    got, expected = [], []
    for _ in range(3):
        got.append(sample(z))
        expected.append(generator(z).tolist())
        generator.grow()
    return got, expected
