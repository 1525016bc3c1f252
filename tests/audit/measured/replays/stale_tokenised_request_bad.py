import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 3)

    def forward(self, input_ids, attention_mask):
        hidden = self.embed(input_ids) * attention_mask.unsqueeze(-1)  # here
        return hidden.sum(1) / attention_mask.sum(1, keepdim=True)


def tokenise(ids, length=4):
    padding = length - len(ids)
    return {
        "input_ids": torch.tensor([ids + [0] * padding]),
        "attention_mask": torch.tensor([[1.0] * len(ids) + [0.0] * padding]),
    }


class Endpoint:
    def __init__(self, model):
        self.model = model
        self.static = {name: value.cuda() for name, value in tokenise([1]).items()}
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph):
            self.pooled = model(**self.static)  # here

    def handle(self, ids):
        for name, value in tokenise(ids).items():
            self.static[name] = value.to("cuda", non_blocking=True)  # here
        self.graph.replay()
        return {"embedding": self.pooled[0].tolist(), "tokens": len(ids)}


def main():
    torch.manual_seed(0)
    model = Classifier().cuda()
    endpoint = Endpoint(model)
    originals = list(endpoint.static.values())
    requests = [[3, 4], [5, 6, 7], [2]]
    got = [endpoint.handle(ids)["embedding"] for ids in requests]
    assert len(originals) == 2
    return got, [model.embed.weight[ids].mean(0).tolist() for ids in requests]
