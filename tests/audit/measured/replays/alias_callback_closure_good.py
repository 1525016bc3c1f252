import torch


def main():
    x = torch.zeros(4, device="cuda")
    x.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = x.sum()

    def submit(value):
        x.fill_(value)
        graph.replay()
        result = total.clone()
        return lambda: result.item()

    pending = [submit(value) for value in (1.0, 2.0)]
    return [fetch() for fetch in pending], [4.0, 8.0]
