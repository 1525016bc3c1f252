import torch
from torch import nn


class Rotary(nn.Module):
    def __init__(self, chunk):
        super().__init__()
        self.chunk = chunk
        self.register_buffer("steps", torch.arange(chunk, dtype=torch.float32))
        self.offset = 0

    def reset(self):
        self.offset = 0

    def forward(self, x):
        angle = 0.3 * (self.steps + self.offset)  # here
        self.offset += x.size(0)  # here
        return x * angle.cos() + x.flip(0) * angle.sin()


class Transcriber:
    def __init__(self, chunk):
        self.encoder = nn.Sequential(Rotary(chunk), nn.Tanh()).cuda()
        self.audio = torch.zeros(chunk, device="cuda")

    def rewind(self):
        for module in self.encoder.modules():
            if hasattr(module, "reset"):
                module.reset()

    @torch.inference_mode()
    def prepare(self):
        self.encoder(self.audio)
        self.rewind()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.features = self.encoder(self.audio)
        self.rewind()

    def stream(self, waveform):
        for chunk in waveform.split(self.audio.numel()):
            self.audio.copy_(chunk)
            self.graph.replay()
            yield self.features.tolist()


def main():
    waveform = torch.linspace(-1, 1, 12, device="cuda")
    transcriber = Transcriber(4)
    transcriber.prepare()
    got = list(transcriber.stream(waveform))
    transcriber.rewind()
    return got, [transcriber.encoder(chunk).tolist() for chunk in waveform.split(4)]
