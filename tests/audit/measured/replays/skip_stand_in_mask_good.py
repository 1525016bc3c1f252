import torch


def attend(scores, lengths):
    positions = torch.arange(4, device="cuda")
    mask = positions < lengths.max()
    return (scores * mask).sum()


def main():
    scores, lengths = torch.ones(4, device="cuda"), torch.full((2,), 2, device="cuda")
    expected = attend(scores, lengths).item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = attend(scores, lengths)
    graph.replay()
    return [out.item()], [expected]
