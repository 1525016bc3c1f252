import torch


def main():
    x, side, done = torch.ones(4, device="cuda"), torch.cuda.Stream(), torch.cuda.Event()
    x * 2
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())  # here
        with torch.cuda.stream(side):
            doubled = x * 2  # here
        done.record()  # here
        done.wait()
        out = doubled + 1
    graph.replay()
    return out.tolist(), [3.0] * 4
