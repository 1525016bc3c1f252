import torch


class Orbit:
    def __init__(self):
        self.position = torch.tensor([1.0, 0.0], device="cuda")
        self.velocity = torch.tensor([0.0, 1.0], device="cuda")
        self.snapshots = {}

    def remember(self):
        self.snapshots[len(self.snapshots)] = self.position.clone()

    def step(self, dt):
        self.velocity.sub_(self.position / self.position.norm() ** 3, alpha=dt)
        self.position.add_(self.velocity, alpha=dt)

    def path(self):
        return [position.tolist() for _, position in sorted(self.snapshots.items())]


def main():
    reference, orbit = Orbit(), Orbit()
    for _ in range(4):
        reference.step(0.1)
        reference.remember()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        orbit.step(0.1)
    for _ in range(4):
        graph.replay()
        orbit.remember()
    return orbit.path(), reference.path()
