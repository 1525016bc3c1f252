import torch
from torch import nn


class AsyncAverage:
    def __init__(self, model, rate):
        self.live = [p.detach() for p in model.parameters()]
        self.shadow = [p.clone() for p in self.live]
        self.rate = rate
        self.stream = torch.cuda.Stream()

    def launch(self):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            torch._foreach_lerp_(self.shadow, self.live, self.rate)

    def wait(self):
        torch.cuda.current_stream().wait_stream(self.stream)


def step(model, optimizer, average, x):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
    average.launch()
    average.wait()


def run(graphed):
    torch.manual_seed(0)
    model = nn.LayerNorm(3).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    average = AsyncAverage(model, 0.5)
    x = torch.tensor([[1.0, 2.0, 4.0]], device="cuda")
    step(model, optimizer, average, x)
    torch.cuda.synchronize()
    if graphed:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step(model, optimizer, average, x)
    for _ in range(3):
        graph.replay() if graphed else step(model, optimizer, average, x)
    average.wait()
    return torch.cat(average.shadow).tolist()


def main():
    return run(True), run(False)
