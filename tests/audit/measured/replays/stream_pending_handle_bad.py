from dataclasses import dataclass

import torch


@dataclass
class Pending:
    event: torch.cuda.Event

    def wait(self):
        torch.cuda.current_stream().wait_event(self.event)


def scale_async(bucket, stream):
    stream.wait_stream(torch.cuda.current_stream())  # here
    with torch.cuda.stream(stream):
        bucket.div_(2.0)  # here
    return Pending(stream.record_event())


def main():
    weights, biases = torch.full((2,), 8.0, device="cuda"), torch.full((2,), 4.0, device="cuda")
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # here
        pending = [scale_async(weights, first)]
        scale_async(biases, second)  # here
        for handle in pending:
            handle.wait()
    graph.replay()
    return weights.tolist() + biases.tolist(), [4.0, 4.0, 2.0, 2.0]
