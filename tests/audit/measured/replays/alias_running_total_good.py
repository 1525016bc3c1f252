import torch


def main():
    x = torch.zeros(4, device="cuda")
    x.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = x.sum()
    total = None
    for value in (1.0, 2.0, 4.0):
        x.fill_(value)
        graph.replay()
        if total is None:
            total = loss.clone()
        else:
            total = total + loss
    return [total.item()], [28.0]
