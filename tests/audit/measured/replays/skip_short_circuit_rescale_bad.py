import torch


def capturing():
    return torch.cuda.is_current_stream_capturing()


def accumulate(total, x):
    total += x
    if not capturing() and total.max() > 4:  # here
        total.mul_(0.5)  # here


def main():
    x, total, reference = torch.full((4,), 3.0, device="cuda"), *torch.zeros(2, 4, device="cuda")
    for _ in range(3):
        accumulate(reference, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        accumulate(total, x)
    for _ in range(3):
        graph.replay()
    return total.tolist(), reference.tolist()
