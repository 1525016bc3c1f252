import torch
from torch import nn


@torch.no_grad()
def main():
    embedding, tokens = nn.Embedding(4, 2).cuda(), torch.zeros(3, dtype=torch.long, device="cuda")
    first = embedding.weight
    embedding(tokens)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = embedding(tokens)
    pretrained = torch.full_like(first, 7.0)
    embedding.weight.copy_(pretrained)
    graph.replay()
    return out.tolist(), embedding(tokens).tolist()
