import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.embedding = nn.Embedding(words, 2)

    def forward(self, ids):
        return self.embedding(ids).sum(-1)

    @torch.no_grad()
    def add_words(self, count):
        weight = self.embedding.weight
        weight.data = torch.cat([weight.data, weight.new_zeros(count, 2)])


def graph_of(model, ids):
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        scores = model(ids)
    return lambda: (graph.replay(), scores.tolist())[1]


def main():
    torch.manual_seed(0)
    model, ids = Tagger(4).cuda(), torch.tensor([0, 3], device="cuda")
    predict = graph_of(model, ids)
    predict()
    model.add_words(2)
    predict = graph_of(model, ids)
    nn.init.constant_(model.embedding.weight, 2.0)
    return predict(), [4.0, 4.0]
