import torch


class Corridor:
    def __init__(self, envs, length):
        self.length = length
        self.position = torch.zeros(envs, device="cuda")
        self.returns = torch.zeros(envs, device="cuda")
        self.episode_log = []

    def _reset(self, indices):
        self.position[indices] = 0.0
        self.returns[indices] = 0.0

    def step(self, action):
        self.position += action
        self.returns -= 1
        done = self.position >= self.length
        if not torch.cuda.is_current_stream_capturing():
            indices = done.nonzero().flatten()
            self.episode_log.extend(self.returns[indices].tolist())
        self.position.masked_fill_(done, 0.0)
        self.returns.masked_fill_(done, 0.0)
        return self.position / self.length, done


def rollout(steps, graphed):
    env = Corridor(envs=2, length=4)
    action = torch.tensor([1.0, 2.0], device="cuda")
    if not graphed:
        return [env.step(action)[0].tolist() for _ in range(steps)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        observation, _ = env.step(action)
    seen = []
    for _ in range(steps):
        graph.replay()
        seen.append(observation.tolist())
    return seen


def main():
    return rollout(5, True), rollout(5, False)
