import torch


def bias_for(lengths):
    if torch.cuda.is_current_stream_capturing():  # here
        return None
    return lengths.float().log()


def score(x, lengths):
    bias = bias_for(lengths)
    scores = x * 2
    if bias is not None:
        scores = scores + bias  # here
    return scores


def main():
    x, lengths = torch.ones(4, device="cuda"), torch.full((4,), 3, device="cuda")
    expected = score(x, lengths).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = score(x, lengths)
    graph.replay()
    return out.tolist(), expected
