import torch
from torch import nn


class Upscaler:
    def __init__(self):
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.PixelShuffle(2)).cuda().eval()
        self.tile = torch.zeros(1, 1, 2, 2, device="cuda")

    @torch.no_grad()
    def warm(self):
        self.net(self.tile)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = self.net(self.tile)  # here

    def export_half(self):
        state = {name: value.clone() for name, value in self.net.half().state_dict().items()}  # here
        self.net.float()  # here
        return state

    @torch.no_grad()
    def sharpen(self, amount):
        self.net[0].weight.mul_(amount)

    def upscale(self, tile):
        self.tile.copy_(tile)
        self.graph.replay()
        return self.result.flatten().tolist()


def main():
    upscaler = Upscaler()
    upscaler.warm()
    tile = torch.tensor([[[[1.0, 2.0], [3.0, 4.0]]]], device="cuda")
    upscaler.upscale(tile)
    exported = upscaler.export_half()
    upscaler.sharpen(2.0)
    return [*upscaler.upscale(tile), len(exported)], [*upscaler.net(tile).flatten().tolist(), 2]
