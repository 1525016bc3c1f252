import torch


class Integrator:
    def step(self, x):
        return self.constrain(x * 1.5)

    def constrain(self, x):
        return x


class Bounded(Integrator):
    def constrain(self, x):
        if torch.cuda.is_current_stream_capturing():  # here
            return super().constrain(x)
        return x / max(1.0, x.norm().item())


def main():
    integrator, x = Bounded(), torch.ones(4, device="cuda")
    expected = integrator.step(x).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = integrator.step(x)
    graph.replay()
    return out.tolist(), expected
