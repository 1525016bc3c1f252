import contextlib

import torch


def branches(x, streams):
    origin, results = torch.cuda.current_stream(), []
    for power, stream in enumerate(streams, 1):
        with contextlib.ExitStack() as stack:
            stream.wait_stream(origin)  # here
            stack.enter_context(torch.cuda.stream(stream))
            results.append(x**power)  # here
    for stream in streams[1:]:  # here
        origin.wait_stream(stream)
    return results


def main():
    x, streams = torch.full((4,), 2.0, device="cuda"), [torch.cuda.Stream() for _ in range(3)]
    branches(x, streams)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = branches(x, streams)
    graph.replay()
    return [each[0].item() for each in results], [2.0, 4.0, 8.0]
