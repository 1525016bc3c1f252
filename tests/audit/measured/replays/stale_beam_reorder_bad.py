import torch


class BeamCache:
    def __init__(self, layers):
        self.keys = [torch.tensor([1.0, 2.0, 3.0], device="cuda") for _ in range(layers)]

    def attend(self, query):
        for keys in self.keys:
            query = query + keys  # here
        return query

    def reorder(self, parents):
        for layer in range(len(self.keys)):
            self.keys[layer] = self.keys[layer].index_select(0, parents)  # here


def main():
    cache, query = BeamCache(2), torch.zeros(3, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = cache.attend(query)
    got = []
    for parents in ([2, 2, 0], [0, 1, 2]):
        graph.replay()  # here
        got += scores.tolist()
        cache.reorder(torch.tensor(parents, device="cuda"))
    return got, [2.0, 4.0, 6.0, 6.0, 6.0, 2.0]
