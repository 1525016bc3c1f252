import torch


class ParticleFilter:
    def __init__(self, particles):
        self.cloud = {"x": particles.clone(), "weight": torch.ones_like(particles)}
        self.reading = torch.zeros((), device="cuda")

    def weigh(self):
        x, weight = self.cloud["x"], self.cloud["weight"]  # here
        weight.mul_(torch.exp(-((x - self.reading) ** 2)))  # here
        return (x * weight).sum() / weight.sum()

    def resample(self):
        order = self.cloud["weight"].argsort(descending=True)[:2].repeat(2)
        self.cloud = {name: values[order] for name, values in self.cloud.items()}  # here


def track(graphed):
    tracker = ParticleFilter(torch.tensor([0.0, 1.0, 2.0, 3.0], device="cuda"))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        estimate = tracker.weigh()
    path = []
    for reading in (0.4, 2.5, 2.9):
        tracker.reading.fill_(reading)
        if graphed:
            graph.replay()
        path.append((estimate if graphed else tracker.weigh()).item())
        tracker.resample()
    return path


def main():
    return track(True), track(False)
