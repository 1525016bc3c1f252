import torch


class Node:
    __slots__ = ("children", "priors", "state")

    def __init__(self, state, priors):
        self.state, self.priors, self.children = state, priors, {}


class Evaluator:
    def __init__(self):
        self.board = torch.zeros(3, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.priors = (-self.board).softmax(0)

    def expand(self, state):
        self.board.copy_(torch.tensor(state))
        self.graph.replay()
        return Node(state, self.priors.clone())


def main():
    evaluator = Evaluator()
    root = evaluator.expand([0.0, 1.0, 2.0])
    for move in range(2):
        state = list(root.state)
        state[move] += 5.0
        root.children[move] = evaluator.expand(state)
    return root.priors.tolist(), torch.tensor([0.0, -1.0, -2.0]).softmax(0).tolist()
