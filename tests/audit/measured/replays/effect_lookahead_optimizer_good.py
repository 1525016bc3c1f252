import torch


class Lookahead:
    def __init__(self, inner, period, pull):
        self.inner, self.period, self.pull = inner, period, pull
        self.fast = [p for group in inner.param_groups for p in group["params"]]
        self.slow = [p.detach().clone() for p in self.fast]
        self.ticks = 0

    @torch.no_grad()
    def maybe_sync(self):
        self.ticks += 1
        if self.ticks % self.period:
            return
        for slow, fast in zip(self.slow, self.fast):
            slow.lerp_(fast, self.pull)
            fast.copy_(slow)

    def step(self):
        self.inner.step()


def run(steps, graphed):
    weights = torch.tensor([2.0, -3.0], device="cuda", requires_grad=True)
    weights.grad = torch.zeros_like(weights)
    optimizer = Lookahead(torch.optim.SGD([weights], lr=0.1), period=3, pull=0.5)

    def iteration():
        weights.grad.zero_()
        (weights - 1).square().sum().backward()
        optimizer.step()

    graph = torch.cuda.CUDAGraph()
    if graphed:
        with torch.cuda.graph(graph):
            iteration()
    for _ in range(steps):
        if graphed:
            graph.replay()
        else:
            iteration()
        optimizer.maybe_sync()
    return weights.tolist()


def main():
    return run(7, graphed=True), run(7, graphed=False)
