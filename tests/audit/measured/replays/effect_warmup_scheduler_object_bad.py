import torch


class NoamOptimizer:
    def __init__(self, parameter, warmup):
        self.parameter, self.warmup = parameter, warmup
        self._step = 0

    def rate(self):
        return min(self._step**-0.5, self._step * self.warmup**-1.5)  # here

    def step(self, gradient):
        self._step += 1  # here
        self.parameter.sub_(self.rate() * gradient)  # here


class GraphedFunction:
    def __init__(self, function, warmup_calls=1):
        self.function, self.remaining, self.graph = function, warmup_calls, None

    def __call__(self):
        if self.remaining:
            self.remaining -= 1
            return self.function()
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.function()
        self.graph.replay()


def optimise(wrap):
    parameter = torch.tensor([4.0, -2.0], device="cuda")
    optimizer = NoamOptimizer(parameter, warmup=4)
    step = wrap(lambda: optimizer.step(parameter - 1))
    for _ in range(5):
        step()
    return parameter.tolist()


def main():
    return optimise(GraphedFunction), optimise(lambda function: function)
