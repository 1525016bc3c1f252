import torch
from torch import nn


class Adapted(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.base = nn.Linear(width, width, bias=False)

    def forward(self, x):
        return x + self.base(x)

    @torch.no_grad()
    def merge(self, down, up, scale):
        delta = scale * up @ down
        self.base.weight.add_(delta)


class Server:
    def __init__(self, model, width, batch_sizes):
        self.model = model.eval()
        self.inputs, self.outputs, self.graphs = {}, {}, {}
        pool = torch.cuda.graph_pool_handle()
        for size in sorted(batch_sizes, reverse=True):
            self.inputs[size] = torch.zeros(size, width, device="cuda")
            self.graphs[size] = torch.cuda.CUDAGraph()
            with torch.no_grad():
                model(self.inputs[size])
                with torch.cuda.graph(self.graphs[size], pool=pool):
                    self.outputs[size] = model(self.inputs[size])

    def load_adapter(self, down, up):
        for layer in self.model:
            layer.merge(down, up, scale=0.5)

    def __call__(self, x):
        size = len(x)
        self.inputs[size].copy_(x)
        self.graphs[size].replay()
        return self.outputs[size].clone()


def main():
    torch.manual_seed(0)
    model = nn.Sequential(Adapted(4), Adapted(4)).cuda()
    server = Server(model, 4, (1, 2))
    x = torch.randn(2, 4, device="cuda")
    server(x)
    server.load_adapter(torch.ones(1, 4, device="cuda"), torch.ones(4, 1, device="cuda"))
    return server(x).tolist(), model(x).tolist()
