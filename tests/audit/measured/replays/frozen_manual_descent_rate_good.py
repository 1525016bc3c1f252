import torch


def loss_of(weights, x, y):
    return (x @ weights - y).square().mean()


def descend(weights, x, y, rate):
    loss_of(weights, x, y).backward()
    with torch.no_grad():
        weights -= rate * weights.grad
        weights.grad.zero_()


def fit(graphed):
    x = torch.tensor([[1.0, 0.5], [0.2, 1.0], [1.0, 1.0]], device="cuda")
    y = torch.tensor([1.0, 2.0, 3.0], device="cuda")
    weights = torch.zeros(2, device="cuda", requires_grad=True)
    rate = torch.tensor(0.2, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        descend(weights, x, y, rate)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    if graphed:
        with torch.cuda.graph(graph):
            descend(weights, x, y, rate)
    for _ in range(4):
        graph.replay() if graphed else descend(weights, x, y, rate)
        rate *= 0.5
    return weights.tolist()


def main():
    return fit(True), fit(False)
