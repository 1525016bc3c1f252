import torch


def balance(plan):
    plan = plan / plan.sum(1, keepdim=True)
    return plan / plan.sum(0, keepdim=True)


def sinkhorn(cost, tolerance=1e-6, limit=40):
    plan = balance(torch.exp(-cost))
    if torch.cuda.is_current_stream_capturing():
        for _ in range(limit):
            plan = balance(plan)
        return plan
    for _ in range(limit):
        if (plan.sum(1) - 1).abs().max() < tolerance:
            break
        plan = balance(plan)
    return plan


class Matcher:
    def __init__(self, size):
        self.cost = torch.zeros(size, size, device="cuda")
        sinkhorn(self.cost)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.plan = sinkhorn(self.cost)

    def match(self, left, right):
        self.cost.copy_((left[:, None] - right[None, :]).abs())
        self.graph.replay()
        return self.plan.clone()


def main():
    left = torch.tensor([0.0, 0.2, 2.0], device="cuda")
    right = torch.tensor([0.1, 1.8, 2.1], device="cuda")
    got = Matcher(3).match(left, right)
    return got.tolist(), sinkhorn((left[:, None] - right[None, :]).abs()).tolist()
