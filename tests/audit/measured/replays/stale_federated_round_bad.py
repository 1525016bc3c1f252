import copy

import torch
from torch import nn


class Client:
    def __init__(self, model, data):
        self.model, self.data = copy.deepcopy(model), data
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph):
            self.loss = self.model(self.data).square().mean()  # here

    def receive(self, model):
        self.model = copy.deepcopy(model)  # here

    def evaluate(self):
        self.graph.replay()
        return self.loss.item()


def main():
    server = nn.LayerNorm(3).cuda()
    shards = [torch.tensor([1.0, 2.0, 4.0 * k], device="cuda") for k in (1, 2)]
    clients = [Client(server, shard) for shard in shards]
    got, expected = [], []
    for round_number in range(2):
        with torch.no_grad():
            server.bias += round_number + 1
        for client, shard in zip(clients, shards):
            client.receive(server)
            got.append(client.evaluate())
            expected.append(server(shard).square().mean().item())
    return got, expected
