import torch


class Greedy:
    def pick(self, logits):
        return logits.argmax()


class Contrary:
    def pick(self, logits):
        return logits.argmin()


class Decoder:
    def __init__(self):
        self.strategy, self.logits = Greedy(), torch.arange(4.0, device="cuda")
        self.record()

    def record(self):
        self.strategy.pick(self.logits)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.token = self.strategy.pick(self.logits)

    def use(self, strategy):
        self.strategy = strategy
        self.record()

    def __call__(self):
        self.graph.replay()
        return self.token.item()


def main():
    decoder = Decoder()
    first = decoder()
    decoder.use(Contrary())
    return [first, decoder()], [3, 0]
