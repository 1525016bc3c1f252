import torch


def build_spectrum(frame):
    window = torch.hann_window(frame.numel(), device="cuda")  # here
    torch.fft.rfft(frame * window)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        magnitude = torch.fft.rfft(frame * window).abs()  # here
    return graph, magnitude


class Tuner:
    def __init__(self, size):
        self.frame = torch.zeros(size, device="cuda")
        self.graph, self.magnitude = build_spectrum(self.frame)
        self.noise_floor = torch.full((size,), 7.0, device="cuda")

    def analyse(self, samples):
        self.frame.copy_(samples)
        self.graph.replay()
        return self.magnitude.tolist()


def main():
    samples = torch.sin(torch.arange(16.0))
    tuner = Tuner(16)
    padding = [torch.full((16,), 3.0, device="cuda") for _ in range(8)]
    got = tuner.analyse(samples)
    del padding
    return got, torch.fft.rfft(samples * torch.hann_window(16)).abs().tolist()
