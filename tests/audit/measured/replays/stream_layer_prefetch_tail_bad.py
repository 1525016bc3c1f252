import torch


class OffloadedStack:
    def __init__(self, layers, width):
        self.host = [torch.full((width,), 1.0 + k).pin_memory() for k in range(layers)]
        self.slots = [torch.zeros(width, device="cuda") for _ in range(layers)]
        self.loader = torch.cuda.Stream()
        self.slots[0].copy_(self.host[0])

    def prefetch(self, index):
        self.loader.wait_stream(torch.cuda.current_stream())  # here
        with torch.cuda.stream(self.loader):  # here
            self.slots[index].copy_(self.host[index], non_blocking=True)  # here

    def forward(self, x):
        count = len(self.slots)
        for index in range(count):
            if index > 0:
                torch.cuda.current_stream().wait_stream(self.loader)
            self.prefetch((index + 1) % count)  # here
            x = torch.tanh(x * self.slots[index])
        return x


def main():
    stack = OffloadedStack(layers=3, width=2)
    x = torch.tensor([0.1, -0.2], device="cuda")
    stack.forward(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # here
        y = stack.forward(x)
    graph.replay()
    want = x.cpu()
    for weight in stack.host:
        want = torch.tanh(want * weight)
    return y.tolist(), want.tolist()
