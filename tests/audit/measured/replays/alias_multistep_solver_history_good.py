import torch


class AdamsBashforth:
    def __init__(self, dt):
        self.dt = dt
        self.outputs = [None, None]

    def step(self, slope, x):
        self.outputs[0] = self.outputs[1]
        self.outputs[1] = slope.clone()
        if self.outputs[0] is None:
            return x + self.dt * slope
        return x + self.dt * (1.5 * self.outputs[1] - 0.5 * self.outputs[0])


def sample(field, x):
    solver = AdamsBashforth(0.3)
    for _ in range(4):
        x = solver.step(field(x), x)
    return x.tolist()


def drift(x):
    return -x * x.abs()


def main():
    x = torch.tensor([1.5, -1.0], device="cuda")
    return sample(torch.cuda.make_graphed_callables(drift, (x.clone(),)), x), sample(drift, x)
