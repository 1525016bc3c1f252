import torch
from torch import nn


@torch.no_grad()
def main():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)).cuda()
    original, tuned, x = model[1], nn.Linear(2, 1).cuda(), torch.ones(1, 2, device="cuda")
    tuned.bias.fill_(10.0)
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x)
    model[1].load_state_dict(tuned.state_dict())
    graph.replay()
    return [out.item(), original.in_features], [model(x).item(), 2]
