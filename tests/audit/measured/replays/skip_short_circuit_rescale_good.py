import torch


def capturing():
    return torch.cuda.is_current_stream_capturing()


def accumulate(total, x):
    total += x
    total.mul_(torch.where(total.max() > 4, 0.5, 1.0))
    if not capturing() and total.isnan().any():
        raise ValueError("diverged")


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
