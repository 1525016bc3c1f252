import torch


class Cache:
    def __init__(self):
        self.values, self.length = torch.zeros(8, device="cuda"), 0
        self.position = torch.zeros(1, dtype=torch.long, device="cuda")

    def update(self, value):
        self.values.index_copy_(0, self.position, value)
        self.position += 1
        self.length += 1  # here


class Session:
    def __init__(self, layers):
        self.caches = [Cache() for _ in range(layers)]
        self.token = torch.ones(1, device="cuda")
        self.graph = torch.cuda.CUDAGraph()

    def _forward(self):
        for cache in self.caches:
            cache.update(self.token)

    def capture(self):
        with torch.cuda.graph(self.graph):
            self._forward()

    def decode(self):
        self.graph.replay()

    def history(self):
        return self.caches[0].values[: self.caches[0].length].sum().item()


def main():
    session = Session(2)
    session.capture()
    for _ in range(3):
        session.decode()
    return [session.history()], [3.0]
