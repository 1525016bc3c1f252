import torch


class Loader:
    def __init__(self, width):
        self.stream = torch.cuda.Stream()
        self.batch = torch.zeros(width, device="cuda")

    def prefetch(self, host):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.batch.copy_(host, non_blocking=True)

    def wait(self):
        torch.cuda.current_stream().wait_stream(self.stream)


def step(loader):
    return loader.batch.cumsum(0)


def main():
    loader = Loader(3)
    hosts = [torch.full((3,), float(k)).pin_memory() for k in (1, 2)]
    loader.prefetch(hosts[0])
    step(loader)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        totals = step(loader)
    got = []
    for host in hosts:
        loader.prefetch(host)
        loader.wait()
        graph.replay()
        got.append(totals.tolist())
    return got, [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]
