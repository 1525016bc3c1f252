import torch


def main():
    weight, x = torch.zeros(2, 4, device="cuda"), torch.ones(1, 4, device="cuda")
    packed = weight.t().contiguous()  # here
    x @ packed
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = x @ packed  # here
    got = []
    for value in (1.0, 2.0):
        weight.fill_(value)  # here
        graph.replay()
        got.append(out[0, 0].item())
    return got, [4.0, 8.0]
