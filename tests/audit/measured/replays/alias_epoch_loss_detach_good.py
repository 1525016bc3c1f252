import torch
from torch import nn


class Trainer:
    def __init__(self):
        torch.manual_seed(0)
        self.model = nn.Linear(3, 1).cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.05)
        self.x, self.y = torch.zeros(4, 3, device="cuda"), torch.zeros(4, 1, device="cuda")
        self.graph = None

    def _step(self):
        self.optimizer.zero_grad(set_to_none=True)
        loss = nn.functional.mse_loss(self.model(self.x), self.y)
        loss.backward()
        self.optimizer.step()
        return loss

    def warm_up(self):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step()
        torch.cuda.current_stream().wait_stream(stream)

    def capture(self):
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.loss = self._step()

    def epoch(self, loader):
        losses = []
        for x, y in loader:
            self.x.copy_(x)
            self.y.copy_(y)
            if self.graph is None:
                self.loss = self._step()
            else:
                self.graph.replay()
            losses.append(self.loss.detach().clone())
        return torch.stack(losses).mean().item()


def main():
    loader = [
        (torch.full((4, 3), 0.3 * k, device="cuda"), torch.full((4, 1), 2.0 * k, device="cuda")) for k in (1, 2, 3)
    ]
    fast, plain = Trainer(), Trainer()
    fast.warm_up()
    plain.warm_up()
    fast.capture()
    return [fast.epoch(loader) for _ in range(2)], [plain.epoch(loader) for _ in range(2)]
