import torch
from torch import nn


class Bottleneck(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Linear(4, 4)
        self.decode = nn.Linear(2, 4)
        self.register_buffer("beta", torch.zeros(()))
        self.steps_seen = 0

    def forward(self, x):
        mean, log_var = self.encode(x).chunk(2, dim=-1)
        divergence = 0.5 * (mean.square() + log_var.exp() - log_var - 1).sum()
        return (self.decode(mean) - x).square().sum() + self.beta * divergence


class Warmup:
    def __init__(self, steps):
        self.steps = steps

    def on_batch_start(self, model):
        model.steps_seen += 1
        model.beta.fill_(min(1.0, model.steps_seen / self.steps))


def train(model, batches, callbacks):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    losses = []
    for batch in batches:
        for callback in callbacks:
            callback.on_batch_start(model)
        optimizer.zero_grad()
        loss = model(batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def build():
    torch.manual_seed(2)
    return Bottleneck().cuda()


def main():
    batches = [torch.full((3, 4), 0.5 * k, device="cuda") for k in range(1, 5)]
    graphed = torch.cuda.make_graphed_callables(build(), (torch.zeros(3, 4, device="cuda"),))
    return train(graphed, batches, [Warmup(4)]), train(build(), batches, [Warmup(4)])
