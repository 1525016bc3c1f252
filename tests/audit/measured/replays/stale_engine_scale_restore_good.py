import types

import torch


class ScaleManager:
    stash = []

    @classmethod
    def save(cls, meta):
        cls.stash.append(meta["forward"].scale.clone())

    @classmethod
    def restore(cls, meta):
        meta["forward"].scale.copy_(cls.stash.pop())


class Quantised(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.meta = {"forward": types.SimpleNamespace(scale=torch.ones(1, device="cuda"))}

    def forward(self, x):
        return x * self.meta["forward"].scale


def make_graphed(layers, sample):
    graphs, outputs = [torch.cuda.CUDAGraph() for _ in layers], []
    for layer, graph in zip(layers, graphs, strict=True):
        layer(sample)
        with torch.cuda.graph(graph):
            outputs.append(layer(sample))

    def bind(graph, output):
        def run():
            graph.replay()
            return output.item()

        return run

    return [bind(*pair) for pair in zip(graphs, outputs, strict=True)]


def main():
    layers, x = [Quantised(), Quantised()], torch.ones(1, device="cuda")
    first, _ = make_graphed(layers, x)
    ScaleManager.save(layers[0].meta)
    kept = layers[0].meta["forward"].scale.mul_(4)
    ScaleManager.restore(layers[0].meta)
    return [first(), kept.numel()], [1.0, 1]
