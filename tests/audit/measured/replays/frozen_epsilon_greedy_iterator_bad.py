import torch


def linear_decay(start, end, steps):
    for step in range(steps):
        yield start + (end - start) * step / (steps - 1)


class Explorer:
    def __init__(self, q):
        self.q = q
        self.epsilon = 1.0

    def policy(self):
        greedy = torch.nn.functional.one_hot(self.q.argmax(), len(self.q))
        return torch.lerp(greedy.float(), torch.full_like(self.q, 1 / len(self.q)), self.epsilon)  # here


def main():
    explorer = Explorer(torch.tensor([0.1, 0.9], device="cuda"))
    schedule = linear_decay(1.0, 0.0, 3)
    explorer.policy()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probabilities = explorer.policy()
    got = []
    while (epsilon := next(schedule, None)) is not None:
        explorer.epsilon = epsilon  # here
        graph.replay()
        got.append(probabilities[1].item())
    return got, [0.5, 0.75, 1.0]
