import torch


def step(x, metrics):
    loss = x.square().mean()
    return loss


def main():
    x, metrics = torch.zeros(4, device="cuda"), {}
    step(x, {})
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(x, metrics)
    for value in (1.0, 2.0, 3.0):
        x.fill_(value)
        graph.replay()
        metrics.setdefault("losses", []).append(loss.detach().clone())
    return [torch.stack(metrics["losses"]).mean().item(), loss.item()], [14 / 3, 9.0]
