import torch


def capturing():
    return torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()


class Limiter:
    def __init__(self, ceiling):
        self.ceiling = ceiling
        self.clipped_blocks = 0

    def __call__(self, block):
        peak = block.abs().max()
        if not capturing() and peak.item() > self.ceiling:
            self.clipped_blocks += 1
        return block * (self.ceiling / peak).clamp(max=1.0)


class MasterBus:
    def __init__(self, tracks, frames):
        self.tracks = torch.zeros(tracks, frames, device="cuda")
        self.effects = [torch.nn.Softshrink(0.01), Limiter(1.0)]

    def mix(self):
        block = self.tracks.sum(0)
        for effect in self.effects:
            block = effect(block)
        return block


def main():
    bus = MasterBus(2, 3)
    bus.mix()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        master = bus.mix()
    got, expected = [], []
    for level in (0.1, 0.9):
        bus.tracks.copy_(level * torch.tensor([[1.0, -0.5, 0.2], [1.0, 0.1, 0.3]]))
        graph.replay()
        got += master.tolist()
        expected += bus.mix().tolist()
    return got, expected
