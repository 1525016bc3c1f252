import functools

import torch


def graphed(function):
    cache = {}

    @functools.wraps(function)
    def wrapper(*tensors, **options):
        key = tuple(t.shape for t in tensors)  # here
        if key not in cache:
            slots = [t.clone() for t in tensors]
            function(*slots, **options)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                result = function(*slots, **options)  # here
            cache[key] = graph, slots, result
        graph, slots, result = cache[key]
        for slot, tensor in zip(slots, tensors):
            slot.copy_(tensor)
        graph.replay()
        return result.clone()

    return wrapper


def soft_threshold(coefficients, level):
    return coefficients.sign() * (coefficients.abs() - level).relu()  # here


@graphed
def denoise(signal, level=0.1):
    even, odd = signal[0::2], signal[1::2]
    smooth, detail = (even + odd) / 2, soft_threshold((even - odd) / 2, level)
    return torch.stack([smooth + detail, smooth - detail], dim=1).flatten()


def main():
    trace = torch.tensor([1.0, 3.0, 2.0, 2.2, 5.0, 1.0], device="cuda")
    light = denoise(trace, level=0.1)
    heavy = denoise(trace, level=1.0)  # here
    return light.tolist() + heavy.tolist(), [1.1, 2.9, 2.1, 2.1, 4.9, 1.1, 2.0, 2.0, 2.1, 2.1, 4.0, 2.0]
