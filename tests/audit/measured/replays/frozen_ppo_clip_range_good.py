from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Hyper:
    clip: float = 0.3
    value_weight: float = 0.5
    updates: int = 3


class Learner:
    def __init__(self, hyper):
        torch.manual_seed(0)
        self.hyper = hyper
        self.actor = nn.Linear(4, 1).cuda()
        self.batch = {name: torch.zeros(8, size, device="cuda") for name, size in (("obs", 4), ("advantage", 1))}
        self.clip = torch.tensor(hyper.clip, device="cuda")
        self.graph = None

    def objective(self):
        ratio = self.actor(self.batch["obs"]).exp()
        clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
        gain = torch.minimum(ratio * self.batch["advantage"], clipped * self.batch["advantage"])
        return -gain.mean() * self.hyper.value_weight

    @torch.no_grad()
    def evaluate(self, rollout):
        for name, value in rollout.items():
            self.batch[name].copy_(value)
        self.clip.fill_(self.hyper.clip)
        if self.graph is None:
            self.objective()
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.loss = self.objective()
        self.graph.replay()
        return self.loss.item()


def main():
    hyper = Hyper()
    learner = Learner(hyper)
    got, expected = [], []
    for update in range(hyper.updates):
        hyper.clip = 0.3 * (1 - update / hyper.updates)
        rollout = {"obs": 2 * torch.randn(8, 4, device="cuda"), "advantage": torch.ones(8, 1, device="cuda")}
        got.append(learner.evaluate(rollout))
        expected.append(learner.objective().item())
    return got, expected
