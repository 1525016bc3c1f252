import torch


def main():
    x, result = torch.zeros(4, device="cuda"), torch.zeros(4).pin_memory()
    x * 2
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result.copy_(x * 2, non_blocking=True)
    rows = []
    for value in (1.0, 2.0):
        x.fill_(value)
        graph.replay()
        torch.cuda.synchronize()
        rows.append(result.numpy().copy())
    return [row.tolist() for row in rows], [[2.0] * 4, [4.0] * 4]
