import torch


def make_runner():
    static = torch.zeros(4, device="cuda")
    static.square()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = static.square()

    def run(value):
        static.fill_(value)
        graph.replay()
        return out.detach()  # here

    return run


def main():
    first, second = map(make_runner(), (2.0, 3.0))  # here
    return (second - first).tolist(), [5.0] * 4
