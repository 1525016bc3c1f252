import torch


def total_loss(terms, x):
    total = torch.zeros((), device="cuda")
    for term in terms.values():  # here
        total = total + term(x)
    return total


def record(terms, x):
    total_loss(terms, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = total_loss(terms, x)
    return graph, loss


def main():
    x = torch.arange(4.0, device="cuda")
    terms = {"mean": lambda values: values.mean()}
    graph, loss = record(terms, x)
    got, expected = [], []
    for step in range(4):
        if step == 2:
            terms["size"] = lambda values: values.square().sum()  # here
        graph.replay()
        got.append(loss.item())
        expected.append(total_loss(terms, x).item())
    return got, expected
