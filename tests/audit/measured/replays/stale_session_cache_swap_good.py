import torch


class Cache:
    def __init__(self, slots):
        self.values = torch.zeros(slots, device="cuda")
        self.length = torch.zeros(1, dtype=torch.long, device="cuda")

    def load(self, other):
        self.values.copy_(other.values)
        self.length.copy_(other.length)


class Decoder:
    def __init__(self):
        self.sessions = {}
        self.cache = Cache(4)
        self.token = torch.zeros(1, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.context = self.attend(self.token, self.cache)

    @staticmethod
    def attend(token, cache):
        cache.values.index_copy_(0, cache.length, token)
        cache.length += 1
        return cache.values.sum() / cache.length

    def step(self, user, token):
        session = self.sessions.setdefault(user, Cache(4))
        self.cache.load(session)
        self.token.fill_(token)
        self.graph.replay()
        session.load(self.cache)
        return self.context.item()


def main():
    decoder = Decoder()
    scratch = decoder.cache
    turns = [("ann", 2.0), ("bob", 10.0), ("ann", 4.0), ("bob", 20.0)]
    return [decoder.step(*turn) for turn in turns] + [len(scratch.values)], [2.0, 10.0, 3.0, 15.0, 4]
