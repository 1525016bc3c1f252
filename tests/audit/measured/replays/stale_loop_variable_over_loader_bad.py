import torch


def main():
    loader = [torch.full((4,), value, device="cuda") for value in (1.0, 2.0, 3.0)]
    graph, got = None, []
    for batch in loader:  # here
        if graph is None:
            batch.sum()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                total = batch.sum()  # here
        graph.replay()
        got.append(total.item())
    return got, [4.0, 8.0, 12.0]
