import torch
from torch import nn


class Rollout:
    def __init__(self):
        self.columns = {"action": [], "value": []}

    def add(self, **row):
        for name, value in row.items():
            self.columns[name].append(value)

    def finish(self):
        return {name: torch.stack(column) for name, column in self.columns.items()}


class Agent(nn.Module):
    def forward(self, observation):
        return observation.tanh(), observation.square().sum()


@torch.no_grad()
def collect(policy, observations):
    rollout = Rollout()
    for observation in observations:
        action, value = policy(observation)
        rollout.add(action=action.clone(), value=value.clone())
    batch = rollout.finish()
    return [batch["action"].tolist(), batch["value"].tolist()]


def main():
    observations = [torch.full((2,), 0.3 * k, device="cuda") for k in range(4)]
    fast = torch.compile(Agent(), mode="reduce-overhead", fullgraph=True)
    return collect(fast, observations), collect(Agent(), observations)
