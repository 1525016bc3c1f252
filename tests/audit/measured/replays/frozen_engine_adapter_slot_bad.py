import torch


class Adapted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("deltas", torch.tensor([[0.0], [10.0]]))
        self.slot = 0

    def forward(self, x):
        return x + self.deltas[self.slot].view(1)  # here


class AdapterManager:
    def __init__(self, model):
        self.layers = [each for each in model.modules() if isinstance(each, Adapted)]
        self.slots = {"base": 0, "tuned": 1}

    def activate(self, name):
        for layer in self.layers:
            layer.slot = self.slots[name]  # here


class Executor:
    def __init__(self):
        self.model = torch.nn.Sequential(Adapted(), Adapted()).cuda()
        self.adapters, self.x = AdapterManager(self.model), torch.zeros(1, device="cuda")
        self.model(self.x)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.model(self.x)

    def execute(self, adapter):
        self.adapters.activate(adapter)
        self.graph.replay()
        return self.output.item()


def main():
    executor = Executor()
    return [executor.execute(name) for name in ("base", "tuned")], [0.0, 20.0]
