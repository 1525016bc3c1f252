import torch
from torch import nn


class GraphedModule(nn.Module):
    def __init__(self, module, example):
        super().__init__()
        self.module = module
        self.static_in = example.clone()
        with torch.no_grad():
            module(self.static_in)
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.static_out = module(self.static_in)

    def forward(self, x):
        self.static_in.copy_(x)
        self.graph.replay()
        return self.static_out  # here


def augmented_logits(model, image):
    views = (image, image.flip(-1), image.flip(-2))
    logits = [model(view).squeeze(0) for view in views]  # here
    return torch.stack(logits).mean(0)  # here


def main():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(9, 3)).cuda()
    image = torch.randn(1, 1, 3, 3, device="cuda")
    fast = GraphedModule(net, image)
    return augmented_logits(fast, image).tolist(), augmented_logits(net, image).tolist()
