import torch


class Runner:
    def __init__(self):
        self.x, self.is_ready, self.is_halved = torch.ones(2, device="cuda"), False, False

    def __call__(self):
        if self.is_ready:
            self.graph.replay()
            return self.out.clone()
        y = self.x + 1
        if self.is_halved:
            y *= 0.5
        return y

    def capture(self):
        self()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.out = self()
        self.is_ready = True


def main():
    runner = Runner()
    runner.is_halved = True
    runner.capture()
    return runner().tolist(), [1.0, 1.0]
