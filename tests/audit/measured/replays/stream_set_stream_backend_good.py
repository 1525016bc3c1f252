import torch


class Backend:
    def __init__(self):
        self.compute = torch.cuda.Stream()

    def normalise(self, x, out):
        previous = torch.cuda.current_stream()
        torch.cuda.set_stream(self.compute)
        try:
            torch.div(x, 4.0, out=out)
        finally:
            torch.cuda.set_stream(previous)


def main():
    backend, x, out = Backend(), torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=backend.compute):
        x.clamp_(min=0.0)
        backend.normalise(x, out)
    torch.cuda.synchronize()
    x.fill_(8.0)
    graph.replay()
    return out.tolist(), [2.0, 2.0]
