import torch
import torch.nn.functional as F


class VectorIndex:
    def __init__(self, vectors):
        self.vectors = F.normalize(vectors, dim=1)
        self.query = torch.zeros(vectors.shape[1], device="cuda")
        self._compile()

    def _best(self):
        return (self.vectors * self.query).sum(1).max(0)  # here

    def _compile(self):
        self._best()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._score, self._row = self._best()

    def add(self, vectors):
        self.vectors = torch.cat([self.vectors, F.normalize(vectors, dim=1)])  # here

    def overwrite(self, row, vector):
        self.vectors[row] = F.normalize(vector, dim=0)

    def search(self, query):
        self.query.copy_(query)
        self._graph.replay()
        return self._row.item()


def main():
    basis = torch.eye(4, device="cuda")
    index = VectorIndex(basis[:2])
    got = [index.search(basis[1])]
    index.overwrite(0, basis[3])
    got.append(index.search(basis[3]))
    index.add(basis[2:3])
    got.append(index.search(basis[2]))
    return got, [1, 0, 2]
