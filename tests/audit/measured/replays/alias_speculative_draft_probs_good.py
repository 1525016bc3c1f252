import torch


class Draft:
    def __init__(self, table):
        self.table = table
        self.token = torch.zeros(1, dtype=torch.long, device="cuda")
        self.graphs = {}

    def _forward(self):
        probabilities = self.table[self.token].softmax(-1)
        return probabilities, probabilities.argmax(-1)

    def step(self, token):
        self.token.copy_(token)
        if 1 not in self.graphs:
            self._forward()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                outputs = self._forward()
            self.graphs[1] = graph, outputs
        graph, outputs = self.graphs[1]
        graph.replay()
        return outputs


def propose(draft, token, depth):
    rows = torch.empty(depth, draft.table.shape[1], device="cuda")
    for index in range(depth):
        probabilities, token = draft.step(token)
        rows[index] = probabilities[-1]
    return rows


def main():
    table = 2 * torch.eye(4, device="cuda").roll(1, dims=1)
    got = propose(Draft(table), torch.tensor([0], device="cuda"), depth=3)
    return got.tolist(), table[:3].softmax(-1).tolist()
