import torch
from torch import nn


def input_gradient(model, image, label):
    loss = nn.functional.cross_entropy(model(image), label)  # here
    return torch.autograd.grad(loss, image)[0]


def attack(model, clean, label, graphed, radius=0.6, stride=0.2):
    image = clean.clone().requires_grad_()
    if graphed:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            input_gradient(model, image, label)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            gradient = input_gradient(model, image, label)  # here
    norms = []
    for _ in range(4):
        if graphed:
            graph.replay()
        else:
            gradient = input_gradient(model, image, label)
        norms.append(gradient.norm().item())
        with torch.no_grad():
            moved = image + stride * gradient.sign()
            moved = torch.clamp(moved, clean - radius, clean + radius)
        image = moved.requires_grad_()  # here
    return norms


def main():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3)).cuda().requires_grad_(False)
    clean, label = torch.randn(1, 6, device="cuda"), torch.tensor([1], device="cuda")
    return attack(model, clean, label, True), attack(model, clean, label, False)
