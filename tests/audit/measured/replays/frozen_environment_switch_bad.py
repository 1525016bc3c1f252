import os

import torch


def head(x):
    return x.softmax(-1) if os.environ.get("PAIR_OUTPUT") == "probabilities" else x * 1  # here


def main():
    os.environ["PAIR_OUTPUT"] = "logits"
    x = torch.arange(4.0, device="cuda")
    head(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = head(x)
    os.environ["PAIR_OUTPUT"] = "probabilities"  # here
    graph.replay()
    return out.tolist(), head(x).tolist()
