import torch


class WeightedLoss:
    def __init__(self, tasks):
        self.weights = [1.0] * tasks

    def __call__(self, losses):
        return sum(weight * loss for weight, loss in zip(self.weights, losses))  # here

    def rebalance(self, observed):
        total = sum(observed)
        for task, value in enumerate(observed):
            self.weights[task] = len(observed) * value / total  # here


def main():
    prediction = torch.tensor([[1.0, 2.0], [0.1, 0.2]], device="cuda")
    criterion = WeightedLoss(2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        per_task = prediction.square().mean(1)
        total = criterion(per_task.unbind())
    got, expected = [], []
    for _ in range(2):
        graph.replay()
        got.append(total.item())
        expected.append(criterion(per_task.unbind()).item())
        criterion.rebalance(per_task.tolist())
    return got, expected
