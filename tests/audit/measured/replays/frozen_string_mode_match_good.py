import torch

OPTIONS = {"reduction": "mean"}


def reduce(x):
    match OPTIONS["reduction"]:
        case "mean":
            return x.mean()
        case _:
            return x.sum()


def record(x):
    reduce(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = reduce(x)
    return graph, out


def main():
    x, graphs, got = torch.arange(4.0, device="cuda"), {}, []
    for reduction in ("mean", "sum", "mean"):
        OPTIONS.update(reduction=reduction)
        key = reduction
        if key not in graphs:
            graphs[key] = record(x)
        graph, out = graphs[key]
        graph.replay()
        got.append(out.item())
    return got, [1.5, 6.0, 1.5]
