import functools

import torch


def soften(logits, temperature):
    return (logits / temperature).softmax(-1)


def main():
    logits = torch.arange(4.0, device="cuda")
    head = functools.partial(soften, temperature=torch.ones((), device="cuda"))
    head(logits)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probabilities = head(logits)
    got, expected = [], []
    for temperature in (2.0, 4.0):
        head.keywords["temperature"].fill_(temperature)
        graph.replay()
        got.append(probabilities.tolist())
        expected.append(soften(logits, temperature).tolist())
    return got, expected
