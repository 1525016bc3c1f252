import torch


def main():
    pool, slots = torch.zeros(8, 2, device="cuda"), torch.arange(2, device="cuda")
    active = pool[slots]  # here
    active.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = active.sum()  # here
    got = []
    for value in (1.0, 2.0):
        pool.fill_(value)  # here
        graph.replay()
        got.append(total.item())
    return got, [4.0, 8.0]
