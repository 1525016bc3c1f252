import torch


class EulerScheduler:
    def __init__(self, sigmas):
        self.sigmas = torch.tensor(sigmas, device="cuda")
        self.step_index = None

    def begin(self):
        self.step_index = 0

    def step(self, noise, sample):
        gap = self.sigmas[self.step_index + 1] - self.sigmas[self.step_index]  # here
        self.step_index += 1  # here
        return sample + gap * noise


class Pipeline:
    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.latent = torch.zeros(3, device="cuda")
        self.graph = None

    def denoise(self):
        self.latent.copy_(self.scheduler.step(self.latent.tanh(), self.latent))

    def __call__(self, noise, use_graph=True):
        self.scheduler.begin()
        self.latent.copy_(noise)
        if use_graph and self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.denoise()
        run = self.graph.replay if use_graph else self.denoise
        for _ in range(len(self.scheduler.sigmas) - 1):
            run()
        return self.latent.tolist()


def main():
    pipeline = Pipeline(EulerScheduler([2.0, 0.8, 0.2, 0.0]))
    noise = torch.tensor([2.0, -1.0, 3.0])
    return pipeline(noise), pipeline(noise, use_graph=False)
