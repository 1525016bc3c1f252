import torch


class Stager:
    def __init__(self):
        self.stream, self.ready, self.done = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()
        self.raw, self.staged = torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")
        self.ready.record()

    def stage(self):
        self.ready.record()
        self.ready.wait(self.stream)
        with torch.cuda.stream(self.stream):
            torch.add(self.raw, 1.0, out=self.staged)
            self.done.record()
        self.done.wait()


def main():
    stager = Stager()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        stager.raw.mul_(2.0)
        stager.stage()
    torch.cuda.synchronize()
    stager.raw.fill_(3.0)
    graph.replay()
    return stager.staged.tolist(), [7.0, 7.0]
