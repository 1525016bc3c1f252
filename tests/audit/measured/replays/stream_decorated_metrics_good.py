import functools

import torch


@functools.cache
def metrics_stream():
    return torch.cuda.Stream()


def off_critical_path(function):
    @functools.wraps(function)
    def wrapper(*args):
        side = metrics_stream()
        caller = torch.cuda.current_stream()
        side.wait_stream(caller)
        with torch.cuda.stream(side):
            function(*args)
        caller.wait_stream(side)

    return wrapper


@off_critical_path
def accumulate(total, loss):
    total.add_(loss)


def main():
    x, loss, total = (torch.zeros(2, device="cuda") for _ in range(3))
    accumulate(total, loss)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mul(x, x, out=loss)
        accumulate(total, loss)
    torch.cuda.synchronize()
    for value in (2.0, 3.0):
        x.fill_(value)
        graph.replay()
    return total.tolist(), [13.0, 13.0]
