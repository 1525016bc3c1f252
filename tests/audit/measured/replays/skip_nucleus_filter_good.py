from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.8
    top_p: float = 0.7


def nucleus(probabilities, top_p):
    ordered, order = probabilities.sort(descending=True)
    ordered = ordered * (ordered.cumsum(0) - ordered < top_p)
    filtered = torch.zeros_like(probabilities).scatter(0, order, ordered)
    return filtered / filtered.sum()


def distribution(logits, sampling):
    probabilities = (logits / sampling.temperature).softmax(0)
    eager = not torch.cuda.is_current_stream_capturing()
    if eager and torch.isnan(probabilities).any():
        raise ValueError("the logits hold NaN")
    if sampling.top_p < 1.0:
        probabilities = nucleus(probabilities, sampling.top_p)
    return probabilities


def main():
    sampling = Sampling()
    logits = torch.zeros(4, device="cuda")
    distribution(logits, sampling)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probabilities = distribution(logits, sampling)
    logits.copy_(torch.tensor([2.0, 0.1, 1.5, -1.0]))
    graph.replay()
    return probabilities.tolist(), distribution(logits, sampling).tolist()
