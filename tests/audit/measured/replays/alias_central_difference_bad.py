import functools

import torch


def graphed(example):
    def decorate(function):
        static, graph = example.clone(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function(static)  # here

        @functools.wraps(function)
        def call(x):
            static.copy_(x)
            graph.replay()  # here
            return result

        return call

    return decorate


def main():
    x = torch.tensor([1.0, 3.0], device="cuda")

    @graphed(x)
    def energy(position):
        return position * position

    step = 0.5
    slope = (energy(x + step) - energy(x - step)) / (2 * step)  # here
    return slope.tolist(), [2.0, 6.0]
