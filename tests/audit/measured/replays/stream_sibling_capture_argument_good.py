import torch


class Mixer:
    def __init__(self):
        self.stream = torch.cuda.Stream()
        self.voices = torch.zeros(2, 3, device="cuda")
        self.bus = torch.zeros(3, device="cuda")

    def render(self):
        with torch.cuda.stream(self.stream):
            torch.sum(self.voices, dim=0, out=self.bus)
            self.bus.tanh_()

    def compile(self):
        self.render()
        self.stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            self.render()
        return graph


def main():
    mixer = Mixer()
    graph = mixer.compile()
    torch.cuda.synchronize()
    mixer.voices.fill_(0.25)
    graph.replay()
    return mixer.bus.tolist(), torch.full((3,), 0.5).tanh().tolist()
