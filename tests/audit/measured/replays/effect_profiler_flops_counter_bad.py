from collections import Counter
from contextlib import contextmanager

import torch
from torch import nn

USAGE = Counter()


@contextmanager
def billed(tenant, rows):
    yield
    USAGE[tenant] += rows  # here


class Service:
    def __init__(self, tenant):
        self.tenant = tenant
        self.model = nn.Sequential(nn.LayerNorm(4), nn.Softmax(-1)).cuda()
        self.request = torch.zeros(2, 4, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph):
            self.response = self._predict()

    def _predict(self):
        with billed(self.tenant, len(self.request)):  # here
            return self.model(self.request)

    def serve(self, request):
        self.request.copy_(request)
        self.graph.replay()
        return self.response.cpu()


def invoice(price):
    return [rows * price for _, rows in USAGE.most_common()]  # here


def main():
    USAGE.clear()
    service = Service("acme")
    for _ in range(3):
        service.serve(torch.randn(2, 4))
    return invoice(0.5), [3.0]
