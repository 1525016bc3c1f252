import torch


def score(batch):
    return (batch["features"] * batch["weights"]).sum()  # here


def batches():
    for value in (1.0, 2.0):
        yield {"features": torch.full((4,), value), "weights": torch.ones(4)}


def main():
    static = {name: torch.zeros(4, device="cuda") for name in ("features", "weights")}
    first = dict(static)
    score(first)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = score(static)
    got = []
    for batch in batches():
        static.update({name: value.cuda() for name, value in batch.items()})  # here
        graph.replay()
        got.append(total.item())
    return got, [4.0, 8.0]
