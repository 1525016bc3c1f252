import torch


def pool(x, mask):
    return (x * mask).sum()  # here


def main():
    x, mask = torch.ones(4, device="cuda"), torch.ones(4, device="cuda")
    pool(x, mask)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = pool(x, mask)
    masks, got = [mask], []
    for length in (1, 3):
        mask = (torch.arange(4, device="cuda") < length).float()  # here
        masks.append(mask)
        graph.replay()
        got.append(total.item())
    return got, [1.0, 3.0]
