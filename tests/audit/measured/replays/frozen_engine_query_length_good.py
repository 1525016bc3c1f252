import torch


class SingleRunner:
    def __init__(self, model):
        self.model = model

    def capture(self, tokens, query_length):
        self.tokens = tokens.clone()
        self.model(self.tokens, query_length)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.model(self.tokens, query_length)

    def forward(self, tokens):
        self.tokens.copy_(tokens)
        self.graph.replay()
        return self.output.clone()


class Dispatcher:
    def __init__(self, model):
        self.model, self.runners = model, {}

    def __call__(self, tokens, query_length):
        key = (tokens.size(0), query_length)
        if key not in self.runners:
            self.runners[key] = SingleRunner(self.model)
            self.runners[key].capture(tokens, query_length)
        return self.runners[key].forward(tokens)


def model(tokens, query_length):
    return tokens[:query_length].sum()


def main():
    dispatcher, tokens = Dispatcher(model), torch.ones(4, device="cuda")
    first = dispatcher(tokens, 1)
    second = dispatcher(tokens, 3)
    return [first.item(), second.item()], [1.0, 3.0]
