import torch


def main():
    table = torch.arange(8.0, device="cuda")
    position = start = torch.zeros(1, dtype=torch.long, device="cuda")
    table[start]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        row = table[position]  # here
    got = []
    while len(got) < 3:
        graph.replay()
        got.append(row.item())
        position = position + 1  # here
    return got, [0.0, 1.0, 2.0]
