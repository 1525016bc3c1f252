import dataclasses

import torch


@dataclasses.dataclass
class Request:
    top_k: int


class Sampler:
    def __init__(self):
        self.logits, self.graphs = torch.arange(8.0, device="cuda"), {}

    def mass(self, request):
        return self.logits.softmax(0).topk(request.top_k).values.sum()

    def __call__(self, request):
        key = self.logits.shape, request.top_k
        if key not in self.graphs:
            self.mass(request)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self.graphs[key] = graph, self.mass(request)
        graph, mass = self.graphs[key]
        graph.replay()
        return mass.item()


def main():
    sampler, requests = Sampler(), [Request(1), Request(4), Request(1)]
    return [sampler(each) for each in requests], [sampler.mass(each).item() for each in requests]
